"""Sparse matrices. The trainers take dense arrays, so one too large for that is reduced."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dataworth.arrays import Array
from dataworth.data.tables.limits import check_size
from dataworth.errors import InputError

WHOLE = 50_000_000  # cells of the pool up to which a matrix is used as it is
AXES = 256  # features that a larger one is reduced to
SAMPLE = 50_000  # rows that those are found on


def dense(matrices: Sequence[Any], notes: list[str], drop_empty: bool = False) -> list[Array]:
    """Dense arrays of the pool's matrix, which is first, and of the others in the same space."""
    from scipy.sparse import csr_array

    parts = [csr_array(matrix) for matrix in matrices]
    n, width = parts[0].shape
    for part in parts:
        if part.shape[1] != width:
            raise InputError(
                f"Held-out rows have {part.shape[1]} columns but the training rows have {width}: "
                "give both the same columns."
            )
        if not np.isfinite(part.data).all():
            row = part.indptr.searchsorted(np.isfinite(part.data).argmin(), "right") - 1
            raise InputError(f"Row {row} has a NaN or an infinity: fill it or drop the row.")
    if drop_empty or n * width > WHOLE or width > 10_000:
        used = np.unique(parts[0].indices)
        parts = [_columns(part, used) for part in parts]
    width = parts[0].shape[1]
    rows = max(part.shape[0] for part in parts)
    if width <= AXES or (n * width <= WHOLE and width <= 20_000):
        check_size("The matrix", rows, width)
        kind = np.float64 if parts[0].dtype == np.float64 and n * width < WHOLE / 5 else np.float32
        return [part.astype(kind).toarray() for part in parts]
    check_size("The reduced matrix", rows, AXES)
    sample = parts[0][:: 1 + n // SAMPLE].astype(np.float32)
    # The axes are dense too, so they are spent on the columns that most rows have.
    common = np.sort(np.argsort(-np.bincount(sample.indices), kind="stable")[: WHOLE // AXES])
    axes = projection(sample[:, common], AXES)
    kept = np.square(sample[:, common] @ axes).sum() / np.square(sample.data).sum()
    notes.append(
        f"Reduced {width:,} sparse columns to their {axes.shape[1]} main directions, which keep "
        f"{kept:.0%} of their squared size."
    )
    return [part[:, common].astype(np.float32) @ axes for part in parts]


def projection(matrix: Any, count: int) -> Array:
    """(columns, at most `count`) main directions of a sparse matrix, the same on every run."""
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(matrix, min(count, *matrix.shape), n_iter=3, random_state=0)[2].T.copy()


def _columns(matrix: Any, used: Array) -> Any:
    """`matrix[:, used]`, without an array as long as the hashed columns are many."""
    cells = matrix.tocoo()
    kept = np.isin(cells.col, used)
    places = (cells.row[kept], used.searchsorted(cells.col[kept]))
    return type(matrix)((cells.data[kept], places), shape=(matrix.shape[0], len(used)))
