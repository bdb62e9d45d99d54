name: random
_target_: dataworth.valuation.on_games.random.Random
