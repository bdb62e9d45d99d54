"""Distances between rows, in blocks, so that nothing needs an n-by-n table."""

from collections.abc import Iterator

import numpy as np

from dataworth.arrays import Array, Ints, Matrix
from dataworth.data.matrices import is_sparse, products, squared_norms


def squared_distances(A: Matrix, B: Matrix) -> Array:
    """(a, b). Dense rows are centred first, which keeps rounding small beside the distances."""
    if not is_sparse(A):
        centre = A.mean(0) if len(A) else 0
        A, B = (A - centre,) * 2 if A is B else (A - centre, B - centre)
    table = products(A, B)
    table *= -2
    table += squared_norms(A)[:, None]
    table += squared_norms(B)
    return np.maximum(table, 0, out=table)


def cells(X: Matrix, rows: Ints, most: int, rng: np.random.Generator) -> Iterator[Ints]:
    """`rows` in cells of at most `most`, by median cuts along random directions.

    Close rows tend to share a cell. One direction serves a whole level, so X is read once.
    """
    depth = int(np.ceil(np.log2(max(len(rows) / most, 1))))
    along = X @ rng.normal(size=(X.shape[1], depth)).astype(X.dtype)  # (n, depth)

    def split(part: Ints, level: int) -> Iterator[Ints]:
        if level == depth:
            yield np.sort(part)
            return
        order = np.argpartition(along[part, level], len(part) // 2)
        for half in np.split(part[order], [len(part) // 2]):
            yield from split(half, level + 1)

    return split(rows, 0)


def sample(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    """All of `rows`, or `most` of them at random, in their order."""
    return rows if len(rows) <= most else rows[np.sort(rng.choice(len(rows), most, replace=False))]
