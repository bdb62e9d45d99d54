name: brier
_target_: dataworth.training.metrics.brier
