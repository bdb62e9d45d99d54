"""A random forest, with the answers of scikit-learn's."""

import math
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Floats, Matrix
from dataworth.learners.estimators import Estimator, sorting
from dataworth.learners.trees import Grower, as_floats, classes_in, leaves
from dataworth.settings import Count


@dataclass(frozen=True)
class Forest(Estimator):
    n_estimators: Count
    max_depth: Count | None
    min_samples_leaf: Count
    takes_sparse = True

    def answers(self, X: Matrix, y: Array, scored: Matrix, method: str, seed: int) -> Array:
        classes, scored = classes_in(y), as_floats(scored)
        tried = math.isqrt(X.shape[1]) if classes else None
        grower = Grower(X, classes, self.max_depth, self.min_samples_leaf, tried)
        total = np.zeros((scored.shape[0], classes or 1))
        for tree, _ in grower.bagged(y, self.n_estimators, seed):
            total += leaves(tree, scored)
        return (total if classes else total[:, 0]) / self.n_estimators

    def cost(self, sizes: Array, scored: int, features: int, outputs: int) -> Floats:
        each = 4e-8 * sorting(sizes) * math.sqrt(features) + 8e-9 * scored * np.log2(sizes + 2)
        return self.n_estimators * (8e-5 + each)
