name: banzhaf
_target_: dataworth.valuation.on_games.banzhaf.Banzhaf
