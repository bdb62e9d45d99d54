defaults:
  - _named
  - _self_

name: pucrio
_target_: dataworth.data.named.uci.uci
url: http://groupware.les.inf.puc-rio.br/static/har
