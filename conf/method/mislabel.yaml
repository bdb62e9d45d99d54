name: mislabel
_target_: dataworth.valuation.on_data.mislabel.scorer.Mislabel
