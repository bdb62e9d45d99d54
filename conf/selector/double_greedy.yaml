name: double_greedy
_target_: dataworth.selection.selectors.greedy.double_greedy
