defaults:
  - _named
  - _self_

name: adult
_target_: dataworth.data.named.uci.uci
url: https://archive.ics.uci.edu/ml/machine-learning-databases/adult
