name: random
_target_: dataworth.selection.selectors.baselines.random
