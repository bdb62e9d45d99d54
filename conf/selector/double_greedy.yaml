name: double_greedy
_target_: dataworth.selection.selectors.double_greedy.DoubleGreedy
