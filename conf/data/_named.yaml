defaults:
  - _corruption
  - _self_

n: 1000  # rows to value
n_valid: 2000
n_test: 5000  # at most
positive: null  # the class that metrics such as f1 count as positive
