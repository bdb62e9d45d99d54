"""Distances between rows, in blocks, so that nothing needs an n-by-n table."""

from collections.abc import Iterator

import numpy as np

from dataworth.arrays import Array, Ints


def flat(X: Array) -> Array:
    return X.reshape(len(X), -1)


def squared_distances(A: Array, B: Array) -> Array:
    """(a, b). Centring first keeps rounding small beside the distances."""
    centre = A.mean(0) if len(A) else 0
    A, B = A - centre, B - centre
    table = A @ (-2 * B.T)
    table += np.einsum("ij,ij->i", A, A)[:, None]
    table += np.einsum("ij,ij->i", B, B)
    return np.maximum(table, 0, out=table)


def cells(X: Array, rows: Ints, most: int, rng: np.random.Generator) -> Iterator[Ints]:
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
