name: exhaustive
_target_: dataworth.selection.selectors.exhaustive.Exhaustive
at_most: false  # also try fewer than k rows
