name: classwise
_target_: dataworth.valuation.on_data.classwise.Classwise
normalize: true  # each class's values add up to its part of the full model's accuracy
