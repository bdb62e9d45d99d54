"""Decision trees, grown by scikit-learn's compiled builder with none of its estimators' checks.

On a small subset those checks take far longer than the tree. The builder is not public,
so pyproject.toml caps scikit-learn, and tests hold each ensemble to scikit-learn's own answers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dataworth.arrays import Array, Matrix
from dataworth.data.matrices import is_sparse

NO_LIMIT = 2**31 - 1


class Grower:
    """Grows trees on `X`, dense or sparse, for `classes` classes or, with 0, for numbers."""

    def __init__(
        self,
        X: Matrix,
        classes: int,
        depth: int | None = None,
        leaf: int = 1,
        tried: int | None = None,
        extra: bool = False,
    ) -> None:
        """A split tries `tried` features, at their best thresholds or (`extra`) at random ones."""
        from sklearn.tree import _criterion, _splitter, _tree

        self.X, self.library = X.astype(np.float32, copy=False), _tree
        self.columns = self.X.tocsc() if is_sparse(X) else self.X
        self.widths, n = np.array([classes or 1], np.intp), X.shape[0]
        self.criterion = _criterion.Gini(1, self.widths) if classes else _criterion.MSE(1, n)
        kind = ("Random" if extra else "Best") + "Sparse" * is_sparse(X)
        self.splitter = getattr(_splitter, kind + "Splitter")
        self.depth, self.leaf, self.tried = depth or NO_LIMIT, leaf, tried or X.shape[1]

    def grow(self, y: Array, weights: Array | None, state: np.random.RandomState) -> Any:
        """scikit-learn's `Tree`. A row of weight 0 is left out."""
        tree = self.library.Tree(self.X.shape[1], self.widths, 1)
        splitter = self.splitter(self.criterion, self.tried, self.leaf, 0.0, state, None)
        limits = 2 * self.leaf, self.leaf, 0.0, self.depth, 0.0
        builder = self.library.DepthFirstTreeBuilder(splitter, *limits)
        targets = np.ascontiguousarray(y[:, None], np.float64)
        builder.build(tree, self.columns, targets, weights, None)
        return tree

    def bagged(self, y: Array, count: int, seed: int) -> Iterator[tuple[Any, Array]]:
        """A forest's trees, each with how often its bag holds each row."""
        n, state = len(y), np.random.RandomState(seed)
        for own in state.randint(NO_LIMIT, size=count).tolist():
            state.seed(own)
            bag = np.bincount(state.randint(0, n, n), minlength=n).astype(np.float64)
            state.seed(own)
            yield self.grow(y, bag, state), bag


def as_floats(X: Matrix) -> Matrix:
    """As a tree reads rows fastest."""
    return X.astype(np.float32) if is_sparse(X) else np.ascontiguousarray(X, np.float32)


def leaves(tree: Any, X: Matrix) -> Array:
    """(rows, K): the class shares, or the mean, of the leaf that each row falls in."""
    return tree.value[:, 0].take(tree.apply(X), axis=0)


def classes_in(y: Array) -> int:
    return 0 if y.dtype.kind == "f" else int(y.max()) + 1
