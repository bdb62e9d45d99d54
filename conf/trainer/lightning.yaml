name: lightning
_target_: dataworth.training.trainers.lightning
