name: loo
_target_: dataworth.valuation.loo.loo
