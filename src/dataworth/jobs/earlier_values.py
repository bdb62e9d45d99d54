"""`selector.values`: values that the user already has, as a score for each row to choose from."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dataworth.arrays import Floats
from dataworth.data.holdout import Split
from dataworth.data.row_order import order_digests, require_same_order
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.problem import Problem
from dataworth.results.store import load
from dataworth.results.valuation import Valuation
from dataworth.selection.base import Selector
from dataworth.selection.embedding import Embedding
from dataworth.selection.scores import ScoreSelector


def with_values(selector: Selector, subject: Problem | Game, split: Split | None) -> Selector:
    """The values may be an array, a result, or a run's folder or values.csv."""
    if not isinstance(selector, ScoreSelector) or selector.values is None:
        return selector
    given: object = selector.values
    if isinstance(given, str | Path):
        path = Path(given).expanduser()
        if not isinstance(
            given := load(path.parent if path.name == Valuation.table else path), Valuation
        ):
            raise InputError(f"selector.values={path} holds no values: name a run of value.py.")
    values = _by_id(given, subject) if isinstance(given, Valuation) else np.asarray(given)
    if isinstance(subject, Problem | Embedding) and split:
        data = subject.data
        values = values[data.positions] if values.shape == data.listed_ids.shape else values
        if values.shape != (len(data.pool),):
            raise InputError(f"values must hold one number for each of {len(data.pool):,} rows.")
        values = values[split.kept]
    return replace(selector, values=values)


def _by_id(earlier: Valuation, subject: Problem | Game) -> Floats:
    if not isinstance(subject, Problem | Embedding):
        ids = subject.names
    elif (data := subject.data).groups is not None and earlier.about.get("grouped"):
        ids = data.groups  # that run valued sources, so a row has its source's value
    else:
        ids, then = data.ids, earlier.dataset
        saved = earlier.about.get("row_order") if then is None else order_digests(then)
        require_same_order("selector.values", data, saved)
    known = dict(zip(earlier.ids.astype(str).tolist(), earlier.values.tolist(), strict=True))
    for missing in (name for name in ids.astype(str).tolist() if name not in known):
        raise InputError(
            f"selector.values has no value for the row {missing!r}: use the same data settings as "
            "the run that made them."
        )
    return np.array([known[name] for name in ids.astype(str).tolist()])
