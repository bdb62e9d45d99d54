"""The estimator that Shapley, Banzhaf and Beta values share."""
