name: r2
_target_: dataworth.training.metrics.r2
