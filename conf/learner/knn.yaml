name: knn
_target_: dataworth.learners.knn.Knn
neighbors: 5
