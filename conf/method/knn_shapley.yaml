name: knn_shapley
_target_: dataworth.valuation.on_data.knn_shapley.KnnShapley
neighbors: 5
balanced: false  # true makes each class of the validation rows count alike
