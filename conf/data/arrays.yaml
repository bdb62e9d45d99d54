defaults:
  - _corruption
  - _self_

name: arrays
_target_: dataworth.data.readers.arrays.arrays
path: null  # an .npz with X_train, y_train, and optionally X_valid, y_valid, X_test, y_test
group: null  # the array that names each training row's source, to value sources and not rows
weight: null  # the array of sample weights, such as w_train; then w_valid and w_test count too
task: null  # classification or regression; inferred if null
positive: null  # the class that metrics such as f1 count as positive
