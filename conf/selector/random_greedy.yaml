name: random_greedy
_target_: dataworth.selection.selectors.greedy.random_greedy
