"""Digests that tell whether saved work belongs to the data and the learner at hand."""

import hashlib
import inspect
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.matrices import is_sparse


def of_rows(*parts: Rows | None) -> str:
    digest = hashlib.sha256()
    for array in (array for rows in parts if rows is not None for array in _arrays(rows)):
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _arrays(rows: Rows) -> tuple[Array, ...]:
    X = rows.X
    return (X.indptr, X.indices, X.data, rows.y) if is_sparse(X) else (X, rows.y)


def of_problem(data: Dataset, learner: Any) -> dict[str, str]:
    """By the name of what would have changed."""
    names = [
        None if column is None else column.tolist()
        for column in (data.ids, data.groups, data.classes)
    ]
    own = [getattr(learner, part) for part in ("source", "loss") if hasattr(learner, part)]
    return {
        "training data": of_rows(data.pool),
        "validation or test data": of_rows(data.valid, data.test),
        "ids, groups or labels": _of_text(repr(names)),
        "learner's code": _of_text("".join(map(_source, own))),
    }


def _source(given: Any) -> str:
    """The whole file that defines it, unless that is an installed library's."""
    given = given.func if isinstance(given, partial) else given
    with suppress(OSError, TypeError):
        if (module := inspect.getmodule(given)) and "-packages" not in inspect.getfile(module):
            return inspect.getsource(module)
    return ""


def _of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
