name: double_greedy
_target_: dataworth.selection.greedy.double_greedy
