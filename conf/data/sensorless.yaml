defaults:
  - _named
  - _self_

name: sensorless
_target_: dataworth.data.named.uci.uci
url: https://archive.ics.uci.edu/ml/machine-learning-databases/00325
n_valid: 500
n_test: 700
