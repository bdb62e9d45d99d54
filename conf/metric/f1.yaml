name: f1
_target_: dataworth.training.metrics.f1
