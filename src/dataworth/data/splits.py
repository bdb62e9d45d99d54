"""Disjoint pool, validation and test rows."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dataworth.arrays import Ints, Matrix
from dataworth.data.dataset import Dataset, Rows, Task, assemble
from dataworth.data.matrices import flat, is_sparse, width
from dataworth.errors import InputError
from dataworth.settings import Count

FOLDS = 5


@dataclass(frozen=True)
class Source:
    """A whole named set. Its features are divided by `scale` once rows are drawn."""

    train: Rows
    test: Rows | None
    scale: float = 1.0
    task: Task = "classification"


def draw(source: Source, name: str, n: Count, n_valid: Count, n_test: Count, seed: int) -> Dataset:
    """Rows for each role. A seed fixes the held-out rows, and its pools are nested."""
    rng = np.random.default_rng(seed)
    held = n_valid + (0 if source.test else n_test)
    if n + held > len(source.train):
        raise InputError(
            f"data.n={n} is too many: {name} has {len(source.train)} rows and {held} are held out. "
            f"Give data.n={max(len(source.train) - held, 2)} or less, or lower data.n_valid."
        )
    order = rng.permutation(len(source.train))
    pool = np.sort(order[held : held + n])
    if source.test:
        test = source.test[np.sort(rng.permutation(len(source.test))[:n_test])]
    else:
        test = source.train[order[n_valid:held]]
    if source.task == "classification" and len(np.unique(source.train.y[pool])) < 2:
        raise InputError(f"data.n={n} draws rows of one class only: give a larger data.n.")
    roles = (source.train[pool], source.train[order[:n_valid]], test)
    pairs = [((rows.X / source.scale).astype(np.float32), rows.y) for rows in roles]
    return replace(assemble(*pairs, task=source.task, name=name), ids=pool)


def folds(data: Dataset) -> Ints:
    """Each pool row's fold. Copies of a row share one, as do the rows of a source where they can.

    Otherwise classes are spread evenly.
    """
    first, kind = distinct_rows(data.pool.X)
    if len(first) < 4:
        raise InputError(
            f"{len(first)} distinct rows are too few to split: give validation rows too."
        )
    if data.groups is not None:
        # A source judged on its own rows would be rewarded for agreeing with its own mistakes.
        _, source, sizes = np.unique(data.groups[first], return_inverse=True, return_counts=True)
        by_source = (np.argsort(np.argsort(-sizes, kind="stable")) % FOLDS)[source]
        targets = [data.pool.y[first][by_source == k] for k in range(min(FOLDS, len(sizes)))]
        if len(sizes) >= 3 and all(len(y) >= 10 and np.ptp(y) for y in targets):
            return by_source[kind]
    shuffled = np.random.default_rng(0).permutation(len(first))
    dealt = shuffled[np.argsort(data.pool.y[first][shuffled], kind="stable")]
    fold = np.empty(len(first), np.int64)
    fold[dealt] = np.arange(len(first)) % min(FOLDS, len(first) // 2)
    return fold[kind]


def distinct_rows(X: Matrix) -> tuple[Ints, Ints]:
    """The first position of each distinct row, in order, and each row's place among those."""
    if is_sparse(X):
        cells = np.rec.fromarrays([X.indices, X.data])
        content, ends = cells.tobytes(), (X.indptr.astype(np.int64) * cells.itemsize).tolist()
        keys = (content[start:end] for start, end in pairwise(ends))
    else:  # adding zero makes -0.0 and 0.0 alike
        blocks = np.array_split(flat(X), 1 + X.size // 2**20)
        rows = (np.ascontiguousarray(block + 0.0) for block in blocks)
        keys = (
            key for own in rows for key in own.view(f"V{own.itemsize * width(X)}").ravel().tolist()
        )
    places: dict[bytes, int] = {}
    kind = np.array([places.setdefault(key, len(places)) for key in keys])
    return np.unique(kind, return_index=True)[1], kind
