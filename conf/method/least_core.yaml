name: least_core
_target_: dataworth.valuation.on_games.least_core.LeastCore
replicates: 8  # independent samples of subsets, whose solutions are averaged; 1 gives no stderr
