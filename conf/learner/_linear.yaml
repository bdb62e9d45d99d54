defaults:
  - _network
  - _self_

optimizer: exact  # the minimum itself; adamw and sgd take minibatch steps toward it
weight_decay: 0.0
