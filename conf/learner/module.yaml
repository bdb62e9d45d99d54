defaults:
  - _network
  - _self_

name: module
_target_: dataworth.learners.user_module.module
model: null  # package.module.name of a module class, or of a function that makes a module
loss: null  # the same for a function (outputs, y) -> one loss for each row
