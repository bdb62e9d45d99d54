name: permutation
_target_: dataworth.valuation.on_games.permutation.Permutation
