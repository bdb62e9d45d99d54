defaults:
  - _named
  - _self_

name: diabetes130
_target_: dataworth.data.named.uci.uci
url: https://archive.ics.uci.edu/ml/machine-learning-databases/00296
