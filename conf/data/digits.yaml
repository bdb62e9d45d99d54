defaults:
  - _named
  - _self_

name: digits
_target_: dataworth.data.named.standard.digits
n_valid: 400
n_test: 397
