defaults:
  - _corruption
  - _self_

name: datamodule
_target_: dataworth.data.readers.datamodule.datamodule
_open_: true  # +data.NAME=VALUE is an argument of your class
module: null  # package.module.Name of a LightningDataModule or a Dataset, or of a function that makes one
label: null  # the batch's key or place for the label, if not label, target, y or the second; false for none
task: null  # classification or regression; inferred if null
cv: null  # a number of folds, where there are no validation rows
positive: null  # the class that metrics such as f1 count as positive
