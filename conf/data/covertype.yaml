defaults:
  - _named
  - _self_

name: covertype
_target_: dataworth.data.named.uci.uci
