"""Forests as base models: each row's class shares, from the trees that did not see it."""

import numpy as np
from scipy.sparse import csr_array

from dataworth.arrays import Floats, Ints, Matrix
from dataworth.data.matrices import is_sparse
from dataworth.learners.trees import Tree, TreeFitter, without_checks
from dataworth.training.threads import side_by_side

FEW_ROWS, MOST_ROWS = 2000, 10_000  # behind one tree: between them it gets a third of the rows
SPARSE = 0.03
GROVE = 10  # trees in one task


def forest(
    X: Matrix, y: Ints, rng: np.random.Generator, votes: int, extra: bool, leaf: int
) -> tuple[Floats, Floats]:
    """(n, classes) shares of about `votes` votes on each row, and the features' importances."""
    (n, d), classes = X.shape, int(y.max()) + 1
    max_features = int(min(max(d / 2, d**0.5), 3 * d**0.5) if extra else d**0.5)
    size = min(int(n * (0.8 if extra else 0.6)), max(FEW_ROWS, n // 3), MOST_ROWS)

    # On sparse rows a dense splitter would try the empty features in vain.
    train = csr_array(X) if is_sparse(X) or np.count_nonzero(X) < SPARSE * X.size else X
    splitter = "random" if extra else "best"

    def grove(grove_rng: np.random.Generator) -> tuple[Floats, Floats]:
        shares, importance = np.zeros((n, classes)), np.zeros(d)
        state = np.random.RandomState(grove_rng.integers(2**31))
        for _ in range(GROVE):
            bag = np.sort(grove_rng.choice(n, size, replace=False))
            tree = TreeFitter(
                train[bag], splitter=splitter, min_samples_leaf=leaf, max_features=max_features
            ).fit(y[bag], None, state)
            node_shares = np.zeros((tree.tree_.node_count, classes))
            node_shares[:, tree.classes_] = tree.tree_.value[:, 0]  # a bag may lack a rare class
            predicted = node_shares.take(tree.apply(X, check_input=False), axis=0)
            predicted[bag] = 0
            shares += predicted
            importance += _impurity_decrease(tree)
        return shares, importance

    trees = max(votes / (1 - size / n), min(votes * 2, 3 * n / size))  # a row is in three or so
    shares, importance = np.full((n, classes), 1e-12), np.full(d, 1e-12)
    with without_checks():
        for more in side_by_side(grove, rng.spawn(round(trees / GROVE))):
            shares += more[0]
            importance += more[1]
    return shares / shares.sum(1, keepdims=True), importance / importance.sum()


def _impurity_decrease(tree: Tree) -> Floats:
    """(d,) Gini importances. Unlike `feature_importances_`, a weak tree's are not scaled up."""
    nodes = tree.tree_
    impurity = nodes.weighted_n_node_samples * nodes.impurity
    decrease = impurity - impurity[nodes.children_left] - impurity[nodes.children_right]
    splits = nodes.children_left >= 0
    total = np.bincount(nodes.feature[splits], decrease[splits], tree.n_features_in_)
    return total / nodes.weighted_n_node_samples[0]
