name: random_greedy
_target_: dataworth.selection.selectors.random_greedy.RandomGreedy
