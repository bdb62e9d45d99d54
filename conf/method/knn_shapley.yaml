name: knn_shapley
_target_: dataworth.valuation.knn_shapley.knn_shapley
neighbors: 5
