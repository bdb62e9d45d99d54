defaults:
  - _network
  - _self_

name: mlp
_target_: dataworth.learners.mlp.Mlp
hidden: [64]
dropout: 0.0
