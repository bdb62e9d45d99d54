"""Gradient boosting, with the answers of scikit-learn's."""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Floats, Matrix
from dataworth.learners.estimators import Estimator, sorting
from dataworth.learners.trees import Grower, as_floats, classes_in
from dataworth.settings import Count, Positive


@dataclass(frozen=True)
class Boosting(Estimator):
    n_estimators: Count
    learning_rate: Positive
    max_depth: Count
    takes_sparse = True

    def answers(self, X: Matrix, y: Array, scored: Matrix, method: str, seed: int) -> Array:
        from sklearn._loss import HalfBinomialLoss, HalfMultinomialLoss, HalfSquaredError

        classes, scored, state = classes_in(y), as_floats(scored), np.random.RandomState(seed)
        Y = np.eye(classes)[y][:, classes == 2 :] if classes else y[:, None]  # (n, K)
        kind = HalfBinomialLoss if classes else HalfSquaredError
        loss = HalfMultinomialLoss(n_classes=classes) if classes > 2 else kind()
        start, grower = loss.link.link(Y.mean(0)[None]), Grower(X, 0, self.max_depth)
        seen, said = start.repeat(len(y), 0), start.repeat(scored.shape[0], 0)
        y = y.astype(np.float64)
        for _ in range(self.n_estimators):
            for k, residuals in enumerate(-loss.gradient(y, seen).reshape(Y.shape).T):
                tree = grower.grow(residuals, None, state)
                leaf, steps = tree.apply(grower.X), tree.value[:, 0, 0]
                if classes:
                    _newton(steps, leaf, residuals, Y[:, k] - residuals, classes)
                steps = self.learning_rate * steps
                seen[:, k] += steps.take(leaf)
                said[:, k] += steps.take(tree.apply(scored))
        return loss.predict_proba(said) if classes else said[:, 0]

    def cost(self, sizes: Array, scored: int, features: int, outputs: int) -> Floats:
        each = 1.2e-4 + 1.5e-8 * sorting(sizes) * features + 2e-8 * scored
        return self.n_estimators * outputs * each


def _newton(steps: Floats, leaf: Array, residuals: Floats, P: Floats, classes: int) -> None:
    """Put one Newton step on the log-loss in each leaf.

    Sums go leaf by leaf, as scikit-learn's do: their last bits settle ties between later splits.
    """
    order, counts, start = leaf.argsort(kind="stable"), np.bincount(leaf).tolist(), 0
    terms = np.array([residuals, P * (1 - P)]).take(order, axis=1)
    shrink = (classes - 1) / classes if classes > 2 else 1.0
    for node, count in enumerate(counts):
        if count:
            slope, curvature = terms[:, start : start + count].sum(1).tolist()
            flat = abs(curvature / count) < 1e-150
            steps[node] = 0.0 if flat else slope / count * shrink / (curvature / count)
            start += count
