"""Named sets whose features are made after the rows are drawn."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.splits import Source, draw


def draw_encoded(
    source: Source,
    encode: Callable[[Array, int], Array],
    notes: list[str],
    name: str,
    n: int,
    n_valid: int,
    n_test: int,
    seed: int,
) -> Dataset:
    """`encode` gets the drawn rows, the pool's first, and how many the pool has."""
    train, test = (
        rows and Rows(np.arange(len(rows))[:, None], rows.y) for rows in (source.train, source.test)
    )
    assert train is not None
    data = draw(Source(train, test), name, n, n_valid, n_test, seed)  # of row numbers
    drawn = [rows for rows in (data.pool, data.valid, data.test) if rows is not None]
    homes = (source.train, source.train, source.test or source.train)
    raw = [home.X[rows.X[:, 0].astype(int)] for home, rows in zip(homes, drawn, strict=True)]
    features = np.split(encode(np.concatenate(raw), n).astype(np.float32), [n, n + n_valid])
    pool, valid, test = (Rows(X, rows.y) for X, rows in zip(features, drawn, strict=True))
    return replace(data, pool=pool, valid=valid, test=test, notes=notes)
