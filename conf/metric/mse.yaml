name: mse
_target_: dataworth.training.metrics.mse
