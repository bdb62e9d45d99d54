# Needs `pip install xgboost`. null is the library's default. Add any other option as +learner.KEY=
name: xgboost
_target_: dataworth.learners.boosters.xgboost
_open_: true
n_estimators: null
learning_rate: null
max_depth: null
min_child_weight: null
subsample: null
colsample_bytree: null
gamma: null
reg_alpha: null
reg_lambda: null
seconds_per_fit: null  # of one core on all rows, for plans; null models it
