name: datamodel
_target_: dataworth.valuation.on_games.datamodel.Datamodel
share: 0.5  # each row's chance to be in a subset
