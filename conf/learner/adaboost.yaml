name: adaboost
_target_: dataworth.learners.adaboost.AdaBoost
n_estimators: 50
learning_rate: 1.0
seconds_per_fit: null  # of one core on all rows, for plans; null models it
