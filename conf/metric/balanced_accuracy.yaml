name: balanced_accuracy
_target_: dataworth.training.metrics.balanced_accuracy
