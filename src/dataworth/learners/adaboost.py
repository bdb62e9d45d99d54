"""AdaBoost, with the answers of scikit-learn's: SAMME on stumps, and AdaBoost.R2 for numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.arrays import Array, Floats, Matrix
from dataworth.learners.estimators import Estimator, sorting
from dataworth.learners.trees import NO_LIMIT, Grower, as_floats, classes_in, leaves
from dataworth.settings import Count, Positive

Members = Iterator[tuple[Any, float]]  # each tree with its say
LEAST_WEIGHT = np.finfo(np.float64).eps


@dataclass(frozen=True)
class AdaBoost(Estimator):
    n_estimators: Count
    learning_rate: Positive
    takes_sparse = True

    def answers(self, X: Matrix, y: Array, scored: Matrix, method: str, seed: int) -> Array:
        classes, scored, state = classes_in(y), as_floats(scored), np.random.RandomState(seed)
        members = list(self._samme(X, y, state) if classes else self._r2(X, y, state))
        says = np.array([say for _, say in members])
        if not classes:  # the weighted median
            guesses = np.array([leaves(tree, scored)[:, 0] for tree, _ in members]).T
            order = guesses.argsort(1)
            mass = says[order].cumsum(1)
            middle = (mass >= mass[:, -1:] / 2).argmax(1, keepdims=True)
            return np.take_along_axis(guesses, np.take_along_axis(order, middle, 1), 1)[:, 0]
        votes, rows = np.zeros((scored.shape[0], classes)), np.arange(scored.shape[0])
        for tree, say in members:
            votes[rows, _labels(tree, scored)] += say
        odds = np.exp(votes * classes / ((classes - 1) ** 2 * says.sum()))
        return odds / odds.sum(1, keepdims=True)

    def _samme(self, X: Matrix, y: Array, state: np.random.RandomState) -> Members:
        classes, weights = classes_in(y), np.full(len(y), 1 / len(y))
        grower, own = Grower(X, classes, depth=1), np.random.RandomState(0)
        for member in range(self.n_estimators):
            own.seed(state.randint(NO_LIMIT))
            tree = grower.grow(y, weights := weights.clip(LEAST_WEIGHT), own)
            wrong = _labels(tree, grower.X) != y
            if not 0 < (error := (wrong * weights).sum() / weights.sum()) < 1 - 1 / classes:
                if error <= 0 or not member:  # a first stump stands, if no better than chance
                    yield tree, 1.0
                return
            say = self.learning_rate * (np.log((1 - error) / error) + np.log(classes - 1.0))
            yield tree, say
            weights = np.exp(np.log(weights) + say * wrong)
            if not np.isfinite(total := weights.sum()):
                return
            weights /= total

    def _r2(self, X: Matrix, y: Array, state: np.random.RandomState) -> Members:
        X, n, own = as_floats(X), len(y), np.random.RandomState(0)
        weights = np.full(n, 1 / n)
        for member in range(self.n_estimators):
            own.seed(state.randint(NO_LIMIT))
            bag = state.choice(n, n, p=(weights := weights.clip(LEAST_WEIGHT)))
            tree = Grower(X[bag], 0, depth=3).grow(y[bag], None, own)
            misses = abs(leaves(tree, X)[:, 0] - y)
            misses /= misses.max() or 1
            if not 0 < (error := (weights * misses).sum()) < 0.5:
                if error <= 0 or not member:
                    yield tree, 1.0
                return
            beta = error / (1 - error)
            yield tree, self.learning_rate * np.log(1 / beta)
            weights *= beta ** ((1 - misses) * self.learning_rate)
            weights /= weights.sum()

    def cost(self, sizes: Array, scored: int, features: int, outputs: int) -> Floats:
        return self.n_estimators * (8e-5 + 6e-9 * sorting(sizes) * features + 3e-8 * scored)


def _labels(tree: Any, X: Matrix) -> Array:
    return tree.value[:, 0].argmax(1).take(tree.apply(X))
