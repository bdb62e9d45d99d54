name: forest
_target_: dataworth.learners.forest.Forest
n_estimators: 100
max_depth: null
min_samples_leaf: 1
seconds_per_fit: null  # of one core on all rows, for plans; null models it
