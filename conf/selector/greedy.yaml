name: greedy
_target_: dataworth.selection.selectors.greedy.Greedy
form: full  # full, lazy or stochastic
epsilon: 0.05  # the share of its guarantee that the stochastic form gives up
