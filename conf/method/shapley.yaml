name: shapley
_target_: dataworth.valuation.on_games.shapley.Shapley
