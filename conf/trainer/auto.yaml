name: auto
_target_: dataworth.training.trainers.auto
