name: forest
_target_: dataworth.learners.estimators.forest
n_estimators: 100
max_depth: null
min_samples_leaf: 1
