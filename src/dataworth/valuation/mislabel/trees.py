"""Forests as witnesses: each row's class shares, from the trees that did not see it."""

import numpy as np
import sklearn
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from dataworth.arrays import Array, Floats, Ints
from dataworth.training.threads import side_by_side

MOST_ROWS = 10_000  # behind one tree
GROVE = 25  # trees in one task


def forest(
    X: Array, y: Ints, rng: np.random.Generator, trees: int, extra: bool, leaf: int
) -> tuple[Floats, Floats]:
    """(n, classes) votes, and the features' importances. A tree is dropped once it has voted."""
    (n, d), classes = X.shape, y.max() + 1
    kind = ExtraTreeClassifier if extra else DecisionTreeClassifier
    tried = int(min(max(d / 2, d**0.5), 3 * d**0.5) if extra else d**0.5)
    size = min(int(n * (0.8 if extra else 0.6)), MOST_ROWS)

    def grove(own: np.random.Generator) -> tuple[Floats, Floats]:
        votes, importance = np.zeros((n, classes)), np.zeros(d)
        state = np.random.RandomState(own.integers(2**31))
        for _ in range(GROVE):
            seen = np.sort(own.choice(n, size, replace=False))
            tree = kind(max_features=tried, min_samples_leaf=leaf, random_state=state)
            with sklearn.config_context(skip_parameter_validation=True):
                tree.fit(X[seen], y[seen], check_input=False)
            shares = np.zeros((tree.tree_.node_count, classes))
            shares[:, tree.classes_] = tree.tree_.value[:, 0]
            said = shares[tree.tree_.apply(X)]
            said[seen] = 0
            votes += said
            importance += tree.tree_.compute_feature_importances(normalize=False)
        return votes, importance

    groves = side_by_side(grove, rng.spawn(trees // GROVE))
    votes, importance = (np.sum(part, axis=0) + 1e-12 for part in zip(*groves, strict=True))
    return votes / votes.sum(1, keepdims=True), importance / importance.sum()
