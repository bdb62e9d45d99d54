defaults:
  - _named
  - _self_

name: covertype
_target_: dataworth.data.uci.uci
