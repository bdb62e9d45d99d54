defaults:
  - _corruption
  - _self_

name: arrays
_target_: dataworth.data.readers.arrays.arrays
path: null  # an .npz with X_train, y_train, and optionally X_valid, y_valid, X_test, y_test
group: null  # the array that names each training row's source, to value sources and not rows
weight: null  # the array of sample weights, such as w_train; then w_valid and w_test count too
entity: null  # the array whose rows stay on one side of every split, such as e_train; e_valid and e_test count too
time: null  # likewise, the array by which held-out rows are later than those trained on
cv: null  # a number of folds, or a splitter: {_target_:sklearn.model_selection.GroupKFold,n_splits:3}
task: null  # classification or regression; inferred if null
positive: null  # the class that metrics such as f1 count as positive
