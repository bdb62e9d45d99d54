defaults:
  - _named
  - _self_

name: mnist35
_target_: dataworth.data.named.standard.mnist35
