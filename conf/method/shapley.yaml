name: shapley
_target_: dataworth.valuation.shapley.shapley
