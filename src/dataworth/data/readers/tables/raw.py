"""A table's own columns as DataFrames, for the learners that take those in place of features."""

import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dataworth.data.dataset import FIELDS, Dataset
from dataworth.data.readers.tables import encoders
from dataworth.data.readers.tables.column import Column
from dataworth.data.readers.tables.layout import Table
from dataworth.data.readers.tables.table_encoder import Columns, TableEncoder


def as_given(data: Dataset) -> Dataset:
    """With a Python caller's own columns, under their own names and types."""
    names = data.given_columns or {}
    frames = {
        role: pd.concat([columns.cells(place) for place in names], axis=1, keys=range(len(names)))
        for role, columns in columns_by_role(data).items()
    }
    return _with_frames(data, frames, list(names.values()))


def parsed(data: Dataset, max_categories: float | None = None) -> Dataset:
    """With the columns that are learnt from, as numbers, categories, dates and text.

    `max_categories` makes it a booster's table. Columns with more, and all that are neither
    numbers nor categories, are encoded, and names lose the punctuation that boosters refuse.
    """
    assert isinstance(data.encoder, TableEncoder) and data.cells is not None
    frames, names = {}, list[Hashable]()
    for role, columns in columns_by_role(data).items():
        parts, names = [], []
        for place, encoder in data.encoder.features:
            column, name = columns.column(place), data.cells.columns[place]
            if _stays_encoded(encoder, max_categories):
                block = encoder.transform(column, []).astype(np.float32)[column.codes]
                parts.append(pd.DataFrame(block))
                names += [f"{name} {i}" for i in range(block.shape[1])]
            else:
                parts.append(_values(encoder, column))
                names.append(name)
        frames[role] = pd.concat(parts, axis=1, ignore_index=True)
    return _with_frames(data, frames, names if max_categories is None else _plain_names(names))


def has_cells(data: Dataset) -> bool:
    """False if the caller has put other rows in the place of those that were read."""
    cells = {"pool": data.cells} | {role: t.cells for role, t in (data.held_out or {}).items()}
    parts = ((getattr(data, field), cells.get(role)) for role, field in FIELDS.items())
    return all(rows is None or (own is not None and len(own) == len(rows)) for rows, own in parts)


def columns_by_role(data: Dataset) -> dict[str, Columns]:
    encoder = data.encoder
    assert isinstance(encoder, TableEncoder) and data.cells is not None
    pool = Table(data.name, data.cells.set_axis(encoder.names, axis=1), typed=encoder.typed)
    tables = {"pool": pool, **(data.held_out or {})}
    roles = [role for role, field in FIELDS.items() if getattr(data, field) is not None]
    return {role: encoder.columns(tables[role]) for role in roles}


def _stays_encoded(encoder: encoders.ColumnEncoder, max_categories: float | None) -> bool:
    if isinstance(encoder, encoders.Category):
        return encoder.count > (max_categories or math.inf)
    if isinstance(encoder, encoders.Date | encoders.Text):
        return max_categories is not None
    return not isinstance(encoder, encoders.Number)


def _values(encoder: encoders.ColumnEncoder, column: Column) -> pd.Series:
    """A gap is NaN or NaT. In text it is empty, as vectorizers refuse NaN."""
    distinct: Any
    if isinstance(encoder, encoders.Number):
        distinct = encoder.read(column, [])
    elif isinstance(encoder, encoders.Date):
        seconds = np.round(encoder.read(column, []) * 86_400)
        distinct = seconds.astype("datetime64[s]")
    elif isinstance(encoder, encoders.Category):
        distinct = pd.Categorical([name or None for name in encoder.levels.transform(column, [])])
    else:
        distinct = np.where(column.gap, "", np.array(column.spellings, object))
    return pd.Series(distinct[column.codes])


def _plain_names(names: list[Hashable]) -> list[Hashable]:
    """LightGBM also writes spaces as underscores, so those cannot tell two names apart."""
    plain = [re.sub(r'[\[\]{}<>:,"\\\n\r]', "_", str(name)) for name in names]
    unique = len({name.replace(" ", "_") for name in plain}) == len(plain)
    return [name if unique else f"{name}_{place}" for place, name in enumerate(plain)]


def _with_frames(
    data: Dataset, frames: Mapping[str, pd.DataFrame], names: list[Hashable]
) -> Dataset:
    """Each category column gets one type in all `frames`, whose columns are numbered."""
    for place, dtype in frames["pool"].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            # What only held-out rows have comes last, so that the pool's codes stay as they are.
            categories = dtype.categories
            for frame in frames.values():
                theirs = frame[place].astype("category").cat.categories
                if len(new := theirs[~theirs.isin(categories)]):
                    categories = categories.append(new)
            for frame in frames.values():
                column = frame[place].astype("category")
                frame[place] = column.cat.set_categories(categories, ordered=dtype.ordered)
    # A copy gathers the columns of one type in one block, from which rows are taken faster.
    roles: dict[str, Any] = {
        FIELDS[role]: replace(getattr(data, FIELDS[role]), frame=f.set_axis(names, axis=1).copy())
        for role, f in frames.items()
    }
    return replace(data, **roles)
