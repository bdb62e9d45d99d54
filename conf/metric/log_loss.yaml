name: log_loss
_target_: dataworth.training.metrics.log_loss
