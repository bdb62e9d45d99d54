name: random_greedy
_target_: dataworth.selection.greedy.random_greedy
