"""A data set on few dense features, for the quick judges and drafts that come before any fit."""

from dataclasses import replace

import numpy as np

from dataworth.arrays import Array, Matrix
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.matrices import as_array, flat, is_sparse, stacked, width

AXES = 160
ROWS = 1000  # of the pool, and of the validation rows, on which those are found


def reduced_features(data: Dataset) -> Dataset:
    """Narrow data is put on one scale. Wide data keeps about its principal axes."""
    roles = {"pool": data.pool} | ({} if data.valid is None else {"valid": data.valid})
    some = stacked([flat(rows.X[:: 1 + len(rows) // (ROWS + 1)]) for rows in roles.values()])
    centre = some.mean(0)
    if width(some) <= AXES:
        spread = as_array(some).std(0)
        floor = np.median(spread[spread > 0]) if spread.any() else 1
        axes = np.diag(1 / np.maximum(spread, floor))
    else:
        axes = _principal(some, centre)

    def projected(rows: Rows) -> Rows:
        X = flat(rows.X)
        return Rows(X @ axes - centre @ axes if is_sparse(X) else (X - centre) @ axes, rows.y)

    valid = None if data.valid is None else projected(data.valid)
    return replace(data, pool=projected(data.pool), valid=valid, test=None)


def _principal(X: Matrix, centre: Array) -> Array:
    """(d, at most AXES) orthonormal, by one power step on random mixes of the rows."""
    X = X if is_sparse(X) else X - centre
    mixes = np.random.default_rng(0).standard_normal((X.shape[0], AXES), np.float32)
    # Taking out a mean over rows is the same as centring the features, and leaves X sparse.
    along = X @ (X.T @ (mixes - mixes.mean(0)))
    rough = X.T @ np.linalg.qr(along - along.mean(0))[0]
    spread, turn = np.linalg.eigh((rough.T @ rough).astype(np.float64))
    real = spread > 1e-6 * spread[-1] if spread[-1] > 0 else [True] + [False] * (len(spread) - 1)
    return rough @ (turn[:, real] / np.sqrt(spread[real].clip(1e-30))).astype(rough.dtype)
