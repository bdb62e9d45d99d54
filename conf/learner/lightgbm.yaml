# Needs `pip install lightgbm`. null is the library's default. Add any other option as +learner.KEY=
name: lightgbm
_target_: dataworth.learners.boosters.lightgbm
_open_: true
n_estimators: null
learning_rate: null
num_leaves: null
max_depth: null
min_child_samples: null
subsample: null
subsample_freq: null
colsample_bytree: null
reg_alpha: null
reg_lambda: null
seconds_per_fit: null  # of one core on all rows, for plans; null models it
