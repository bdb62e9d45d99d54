name: knn
_target_: dataworth.learners.knn.Knn
neighbors: 5
seconds_per_fit: null  # of one core on all rows, for plans; null models it
