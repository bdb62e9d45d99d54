name: accuracy
_target_: dataworth.training.metrics.accuracy
