name: vmap
_target_: dataworth.training.trainers.vmap
