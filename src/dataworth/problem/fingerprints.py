"""Digests that tell whether saved work belongs to the data and the learner at hand."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from dataworth import catalog
from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.matrices import is_sparse
from dataworth.data.streamed import Streamed
from dataworth.games import Game
from dataworth.learners import checkpoints
from dataworth.problem.object_digest import of_object


def of_rows(*parts: Rows | None) -> str:
    digest = hashlib.sha256()
    for array in (array for rows in parts if rows is not None for array in _arrays(rows)):
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _arrays(rows: Rows) -> Iterator[Array]:
    X: Any = (
        np.frombuffer(rows.X.fingerprint(), np.uint8) if isinstance(rows.X, Streamed) else rows.X
    )
    yield from (X.indptr, X.indices, X.data, rows.y) if is_sparse(X) else (X, rows.y)
    if rows.weights is not None:
        yield rows.weights
    if rows.frame is not None:
        from pandas.util import hash_pandas_object

        for name, cells in rows.frame.items():
            categories = cells.cat.categories.tolist() if cells.dtype == "category" else None
            yield np.frombuffer(repr((name, str(cells.dtype), categories)).encode(), np.uint8)
            hashable = cells.map(repr) if cells.dtype == object else cells  # lists are not
            yield hash_pandas_object(hashable, index=False).to_numpy()


def of_data(data: Dataset) -> dict[str, str]:
    """By the name of what would have changed."""
    names = [
        None if column is None else column.tolist()
        for column in (data.ids, data.groups, data.classes)
    ]
    return {
        "training data": of_rows(data.pool),
        "validation or test data": of_rows(data.valid, data.test),
        "ids, groups or labels": _of_text(repr(names)),
        "entities, times or folds": _of_splits(data),
    }


def _of_splits(data: Dataset) -> str:
    digest = hashlib.sha256(repr(data.fold_count).encode())
    parts = (rows for rows in (data.keyed_pool, data.valid) if rows is not None)
    for array in (data.fold_roles, *(x for rows in parts for x in (rows.entities, rows.times))):
        digest.update(b"none" if array is None else np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()


def of_learner(learner: Any) -> dict[str, str]:
    """The model and the loss that the user gave, however they were named."""
    digests = {"learner's code or parameters": of_object(_user_parts(learner))}
    if learner.has_checkpoint:
        digests["learner's checkpoint"] = of_object(checkpoints.contents(learner.checkpoint))
    return digests


def of_game(game: Game) -> str:
    """Of a game that wraps no other: the user's function, or a learner on its rows."""
    from dataworth.training.retraining import Retraining

    if not isinstance(game, Retraining):
        return of_object(game)
    return of_rows(game.trainer.pool, game.scored) + of_object([game.origin, game.metric])


def of_config(config: Mapping[str, Any]) -> dict[str, str]:
    """For each group that names a `_target_` outside dataworth: that code and its options."""
    digests = {}
    for group, spec in config.items():
        if targets := [catalog.resolve(*target) for target in _foreign_targets(group, spec)]:
            name = catalog.name_of(spec)
            usual = catalog.defaults(group, name) if name and name in catalog.names(group) else {}
            # Options that dataworth states are compared by name, and later versions may add some.
            options = {key: value for key, value in spec.items() if key not in usual}
            digests[f"{group}'s code"] = of_object([targets, options])
    return digests


def _foreign_targets(setting: str, value: object) -> Iterator[tuple[str, str]]:
    """Each one's setting and dotted path, at any depth."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _foreign_targets(f"{setting}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _foreign_targets(setting, item)
    elif setting.endswith("._target_") and value and not str(value).startswith("dataworth."):
        yield setting, str(value)


def of_learner_file(learner: Any) -> str:
    """All that a run of format 1 noted of the user's learner."""
    return _of_text("".join(map(_source, _user_parts(learner))))


def _user_parts(learner: Any) -> list[Any]:
    return [getattr(learner, part) for part in ("source", "loss") if hasattr(learner, part)]


def _source(given: Any) -> str:
    """The whole file that defines it, unless that is an installed library's."""
    given = given.func if isinstance(given, partial) else given
    with suppress(OSError, TypeError):
        if (module := inspect.getmodule(given)) and "-packages" not in inspect.getfile(module):
            return inspect.getsource(module)
    return ""


def _of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
