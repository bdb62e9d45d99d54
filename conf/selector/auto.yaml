name: auto
_target_: dataworth.selection.selectors.auto.Auto
passes: 3  # the most times that each chosen row is offered for exchange
rounds: 16  # the most batches in which a selection is grown, with a refit before each
