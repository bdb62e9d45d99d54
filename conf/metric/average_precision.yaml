name: average_precision
_target_: dataworth.training.metrics.average_precision
