"""A Python caller's frames and texts, as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dataworth.data.dataset import Dataset, Pair
from dataworth.data.readers.tables.build import build_dataset
from dataworth.data.readers.tables.layout import Table, key
from dataworth.data.readers.tables.options import Name, Options
from dataworth.data.readers.tables.table_encoder import Columns, TableEncoder, candidates
from dataworth.errors import InputError
from dataworth.settings import check_all

SUFFIXES = {"pool": "", "validation": "_valid", "test": "_test"}
REREADING = {"kinds", "embed", "decimal", "day_first", "missing", "merge_spellings"}


def from_frames(
    pairs: Mapping[str, Pair],
    weights: Mapping[str, Any] | None = None,
    sources: Any = None,
    **about: Any,
) -> Dataset:
    """Each y is the labels, or the name of the column that holds them. So are the `weights`."""
    apart = {role: own for role, own in (weights or {}).items() if not isinstance(own, str | int)}
    for role, name in (weights or {}).items():
        if role == "pool" and role not in apart:
            about["weight"] = name
        elif role not in apart and name != about.get("weight"):
            raise InputError(f"Only weights= can name a column: give weights={name!r}.")
    check_all("", about, Options)
    reread = about.keys() & REREADING
    X, y = pairs["pool"]
    pool = _frame(X)
    if pool.shape[1] == 1 and about.get("kinds") is None and not isinstance(X, pd.DataFrame):
        about["kinds"] = {0: "text"} if isinstance(next(iter(X), None), str) else None
    target = y if isinstance(y, str | int) else _free_name(getattr(y, "name", None), pool, y)
    tables = {r: as_table(*pair, pool.columns, target, SUFFIXES[r]) for r, pair in pairs.items()}
    options, names = Options(target, **about), tables["pool"].cells.columns
    sources = np.asarray(sources) if np.shape(sources) == (len(pool),) else None
    data = replace(build_dataset(tables, options, apart, sources), name="table")
    assert isinstance(data.encoder, TableEncoder)
    options = replace(options, entity=data.encoder.options.entity)
    free = candidates(Columns(tables["pool"], list(map(str, names)), options))
    places = sorted({*free, *(place for place, _ in data.encoder.features)})
    return data if reread else replace(data, given_columns={i: names[i] for i in places})


def as_table(X: Any, y: Any, names: Sequence[object], target: Name, end: str) -> Table:
    """Labels that come apart from X become its column `target`. An array takes the `names`."""
    frame = _frame(X)
    if isinstance(X, np.ndarray) and frame.shape[1] == len(names):
        frame = frame.set_axis(names, axis=1)
    if not isinstance(y, str | int | None):
        frame = frame.loc[:, [str(name) != str(target) for name in frame.columns]].copy(deep=False)
        frame[target] = _labels(y, len(frame), end)
    if not len(frame):
        raise InputError(f"X{end} has no rows: give some.")
    return Table(f"X{end}", frame, typed=True)


def _frame(X: Any) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(X)
    except (TypeError, ValueError) as error:
        raise InputError(f"A {type(X).__name__} is no table: give DataFrames alike.") from error
    return frame.set_axis(frame.columns.to_flat_index(), axis=1)


def _labels(y: Any, rows: int, end: str) -> Any:
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if np.shape(y) not in ((rows,), (rows, 1)):
        raise InputError(
            f"X{end} has {rows} rows and y{end} has shape {np.shape(y)}: give one label a row."
        )
    return pd.Series(np.ravel(y) if np.ndim(y) == 2 else y).array


def _free_name(name: object, pool: pd.DataFrame, y: Any) -> str:
    """A name for the labels that no column has."""
    if name is not None and list(pool.columns).count(name) == 1 and pool[name].equals(y):
        raise InputError(
            f"X holds the labels too, in its column {name!r}: drop it, or give y={name!r}."
        )
    free, taken = str("label" if name is None else name), set(map(key, pool.columns))
    while key(free) in taken:
        free += "'"
    return free
