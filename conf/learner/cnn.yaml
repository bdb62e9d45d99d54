defaults:
  - _network
  - _self_

name: cnn
_target_: dataworth.learners.cnn.Cnn
lr: 0.001
epochs: 3
batch_size: 256
