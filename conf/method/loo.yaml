name: loo
_target_: dataworth.valuation.on_games.loo.LeaveOneOut
