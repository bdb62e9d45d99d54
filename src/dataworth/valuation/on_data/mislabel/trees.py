"""Forests as witnesses: each row's class shares, from the trees that did not see it."""

import numpy as np
from scipy.sparse import csr_array

from dataworth.arrays import Floats, Ints, Matrix
from dataworth.data.matrices import is_sparse
from dataworth.learners.trees import Grower, leaves
from dataworth.training.threads import side_by_side

FEW_ROWS, MOST_ROWS = 2000, 10_000  # behind one tree: between them it gets a third of the rows
SPARSE = 0.03
GROVE = 10  # trees in one task


def forest(
    X: Matrix, y: Ints, rng: np.random.Generator, votes: int, extra: bool, leaf: int
) -> tuple[Floats, Floats]:
    """(n, classes) shares of about `votes` votes on each row, and the features' importances."""
    (n, d), classes = X.shape, int(y.max()) + 1
    tried = int(min(max(d / 2, d**0.5), 3 * d**0.5) if extra else d**0.5)
    size = min(int(n * (0.8 if extra else 0.6)), max(FEW_ROWS, n // 3), MOST_ROWS)

    # On sparse rows a dense splitter would try the empty features in vain.
    taught = csr_array(X) if is_sparse(X) or np.count_nonzero(X) < SPARSE * X.size else X

    def grove(own: np.random.Generator) -> tuple[Floats, Floats]:
        shares, importance = np.zeros((n, classes)), np.zeros(d)
        state = np.random.RandomState(own.integers(2**31))
        for _ in range(GROVE):
            seen = np.sort(own.choice(n, size, replace=False))
            grower = Grower(taught[seen], classes, leaf=leaf, tried=tried, extra=extra)
            tree = grower.grow(y[seen], None, state)
            said = leaves(tree, X)
            said[seen] = 0
            shares += said
            importance += tree.compute_feature_importances(normalize=False)
        return shares, importance

    trees = max(votes / (1 - size / n), min(votes * 2, 3 * n / size))  # a row is in three or so
    shares, importance = np.full((n, classes), 1e-12), np.full(d, 1e-12)
    for more in side_by_side(grove, rng.spawn(round(trees / GROVE))):
        shares += more[0]
        importance += more[1]
    return shares / shares.sum(1, keepdims=True), importance / importance.sum()
