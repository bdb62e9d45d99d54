name: exhaustive
_target_: dataworth.selection.selectors.exhaustive.exhaustive
at_most: false  # also try fewer than k rows
