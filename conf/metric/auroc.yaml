name: auroc
_target_: dataworth.training.metrics.auroc
