"""Data with no target at all, which only `select` takes.

It is read as a regression on each row's position, so that every reader and split serves it.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from dataworth.arrays import Floats
from dataworth.data.dataset import Dataset

NOTE = "There are no labels, so rows are compared by their features alone."


def stand_in_targets(X: Any) -> Floats:
    return np.arange(X.shape[0] if hasattr(X, "shape") else len(X), dtype=np.float64)


def without_labels(data: Dataset) -> Dataset:
    """`data` was read with `stand_in_targets`, which a table has as its last column."""
    notes = [NOTE, *(note for note in data.notes if not note.startswith("Regression on"))]
    return replace(
        data,
        has_targets=False,
        valid=None,
        test=data.test or data.valid,  # nothing is trained, so held-out rows can only check
        notes=notes,
        cells=None if data.cells is None else data.cells.iloc[:, :-1],
        encoder=None,
        held_out=None,
    )
