name: adaboost
_target_: dataworth.learners.estimators.adaboost
n_estimators: 50
learning_rate: 1.0
