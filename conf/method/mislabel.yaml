name: mislabel
_target_: dataworth.valuation.on_data.mislabel.scorer.Mislabel
probabilities: null  # your model's out-of-fold predictions: a .npy, .csv or .parquet file
trust_valid: auto  # whether the validation labels are right; auto tests if they are the cleaner
