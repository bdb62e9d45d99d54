name: random
_target_: dataworth.valuation.random.random
