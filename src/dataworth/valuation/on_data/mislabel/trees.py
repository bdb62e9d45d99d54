"""Forests as base models: each row's prediction by the trees that did not see it."""

import numpy as np
from scipy.sparse import csr_array

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.data.matrices import is_sparse
from dataworth.data.neighbours import sample
from dataworth.learners.trees import Tree, TreeFitter, without_checks
from dataworth.training.threads import side_by_side

FEW_ROWS, MOST_ROWS = 2000, 10_000  # behind one tree: between them it gets a third of the rows
SPARSE = 0.03
GROVE = 10  # trees in one task


def forest(
    X: Matrix, Y: Array, group: Ints, rng: np.random.Generator, votes: int, extra: bool, leaf: int
) -> tuple[Floats, Floats]:
    """(n, K) means of about `votes` votes on each row, and the features' importances.

    Y holds each row's class shares, or with K = 1 its number. A bag takes whole groups.
    """
    (n, d), groups, numeric = X.shape, int(group.max()) + 1, Y.shape[1] == 1
    max_features = int(min(max(d / 2, d**0.5), 3 * d**0.5) if extra else d**0.5)
    max_features = min(d, 2 * max_features) if numeric else max_features
    size = min(int(n * (0.8 if extra else 0.6)), max(FEW_ROWS, n // 3), MOST_ROWS)

    # On sparse rows a dense splitter would try the empty features in vain.
    train = csr_array(X) if is_sparse(X) or np.count_nonzero(X) < SPARSE * X.size else X
    options = {"min_samples_leaf": leaf, "max_features": max_features}

    def fitted(bag: Ints, state: np.random.RandomState) -> tuple[Tree, Floats]:
        """A tree and its nodes' predictions. A row with several labels stands once for each."""
        place, labels = (np.arange(len(bag)), Y[bag, 0]) if numeric else Y[bag].nonzero()
        shares = None if numeric else Y[bag[place], labels].astype(np.float64)
        fitter = TreeFitter(train[bag[place]], splitter="random" if extra else "best", **options)
        tree = fitter.fit(labels, shares, state)
        nodes = np.zeros((tree.tree_.node_count, Y.shape[1]))
        nodes[:, [0] if numeric else tree.classes_] = tree.tree_.value[:, 0]  # it may lack a class
        return tree, nodes

    def grove(grove_rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        sums, counts, importance = np.zeros(Y.shape), np.zeros(n), np.zeros(d)
        state = np.random.RandomState(grove_rng.integers(2**31))
        for _ in range(GROVE):
            taken = np.zeros(groups, bool)
            taken[grove_rng.choice(groups, max(1, groups * size // n), replace=False)] = True
            inside = taken[group]
            tree, nodes = fitted(sample(np.flatnonzero(inside), MOST_ROWS, grove_rng), state)
            predicted = nodes.take(tree.apply(X, check_input=False), axis=0)
            predicted[inside] = 0
            sums += predicted
            counts += ~inside
            importance += _impurity_decrease(tree)
        return sums, counts, importance

    trees = max(votes / (1 - size / n), min(votes * 2, 3 * n / size))  # a row is in three or so
    sums, counts = np.tile(1e-12 * Y.mean(0, np.float64), (n, 1)), np.full(n, 1e-12)
    importance = np.full(d, 1e-12)
    with without_checks():
        for more in side_by_side(grove, rng.spawn(round(trees / GROVE))):
            sums += more[0]
            counts += more[1]
            importance += more[2]
    return sums / counts[:, None], importance / importance.sum()


def _impurity_decrease(tree: Tree) -> Floats:
    """(d,) Gini importances. Unlike `feature_importances_`, a weak tree's are not scaled up."""
    nodes = tree.tree_
    impurity = nodes.weighted_n_node_samples * nodes.impurity
    decrease = impurity - impurity[nodes.children_left] - impurity[nodes.children_right]
    splits = nodes.children_left >= 0
    total = np.bincount(nodes.feature[splits], decrease[splits].clip(0), tree.n_features_in_)
    return total / nodes.weighted_n_node_samples[0]
