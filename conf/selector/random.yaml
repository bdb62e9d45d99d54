name: random
_target_: dataworth.selection.baselines.random
