name: loss  # minus your module's own loss, for rows with no label
_target_: dataworth.training.metrics.loss
