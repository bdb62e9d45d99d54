name: adaboost
_target_: dataworth.learners.adaboost.AdaBoost
n_estimators: 50
learning_rate: 1.0
