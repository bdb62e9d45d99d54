name: boosting
_target_: dataworth.learners.boosting.Boosting
n_estimators: 100
learning_rate: 0.1
max_depth: 3
seconds_per_fit: null  # of one core on all rows, for plans; null models it
