name: mislabel
_target_: dataworth.valuation.mislabel.scorer.mislabel
