"""A random forest, with the answers of scikit-learn's."""

import math
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Floats, Matrix
from dataworth.learners.estimators import Estimator, sorting
from dataworth.learners.trees import NO_LIMIT, Grower, as_floats, classes_in, leaves
from dataworth.settings import Count


@dataclass(frozen=True)
class Forest(Estimator):
    n_estimators: Count
    max_depth: Count | None
    min_samples_leaf: Count
    takes_sparse = True

    def answers(self, X: Matrix, y: Array, scored: Matrix, method: str, seed: int) -> Array:
        n, classes, scored = len(y), classes_in(y), as_floats(scored)
        tried = math.isqrt(X.shape[1]) if classes else None
        grower = Grower(X, classes, self.max_depth, self.min_samples_leaf, tried)
        state, total = np.random.RandomState(seed), np.zeros((scored.shape[0], classes or 1))
        for own in state.randint(NO_LIMIT, size=self.n_estimators).tolist():
            state.seed(own)
            bag = np.bincount(state.randint(0, n, n), minlength=n).astype(np.float64)
            state.seed(own)
            total += leaves(grower.grow(y, bag, state), scored)
        return (total if classes else total[:, 0]) / self.n_estimators

    def cost(self, sizes: Array, scored: int, features: int, outputs: int) -> Floats:
        each = 4e-8 * sorting(sizes) * math.sqrt(features) + 8e-9 * scored * np.log2(sizes + 2)
        return self.n_estimators * (8e-5 + each)
