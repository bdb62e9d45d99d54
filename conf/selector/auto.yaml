name: auto
_target_: dataworth.selection.selectors.auto.Auto
passes: 3  # the most times that each chosen row is offered for exchange
