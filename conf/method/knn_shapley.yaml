name: knn_shapley
_target_: dataworth.valuation.knn_shapley.knn_shapley
neighbors: 5
balanced: false  # true makes each class of the validation rows count alike
