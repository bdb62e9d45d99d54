defaults:
  - _corruption
  - _self_

n: 1000  # rows to value
n_valid: 2000
n_test: 5000  # at most
