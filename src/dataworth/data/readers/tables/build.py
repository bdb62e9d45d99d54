"""From tables of cells to a data set."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import NO_GROUP, Dataset, Rows, Unlabelled
from dataworth.data.readers.tables.column import Column
from dataworth.data.readers.tables.dates import proven_day_first
from dataworth.data.readers.tables.keys import with_entity_found, with_key_columns
from dataworth.data.readers.tables.labels import (
    Classes,
    Levels,
    Targets,
    fit_labels,
    note_gap_words,
)
from dataworth.data.readers.tables.layout import Table
from dataworth.data.readers.tables.limits import check_size
from dataworth.data.readers.tables.numbers import NumberFormat, file_decimal
from dataworth.data.readers.tables.options import Options
from dataworth.data.readers.tables.table_encoder import Columns, TableEncoder
from dataworth.data.task import describe_task
from dataworth.data.weights import GIVEN_AS, checked, weighted
from dataworth.errors import InputError


def build_dataset(
    tables: Mapping[str, Table],
    options: Options,
    weights: Mapping[str, Any] | None = None,
    sources: Array | None = None,
) -> Dataset:
    """`tables` has the role "pool", and may have "validation" and "test".

    `weights` has the sample weights of the roles whose own come apart from their table.
    `sources` are the pool's if those do, so that their column is not taken for the entity.
    """
    pool, notes = tables["pool"], [note for table in tables.values() for note in table.notes]
    check_size(pool.name, *pool.cells.shape)
    names = [str(name) for name in pool.cells.columns]
    options = _with_file_habits(options, pool)
    columns = {role: Columns(table, names, options) for role, table in tables.items()}
    target, remarks = columns["pool"].target, list[str]()
    labels, classes = fit_labels({r: c.column(target) for r, c in columns.items()}, remarks)
    known = {role: labelled(labels, columns[role], role, remarks) for role in tables}
    used = {role: rows for role, (rows, _) in known.items()}
    by_role = _weights(columns, used, weights or {})
    kept, y = known.pop("pool")
    given, options = options, with_entity_found(columns["pool"], kept, sources)
    columns = {role: Columns(table, names, options) for role, table in tables.items()}
    notes += [describe_task(repr(names[target]), y, classes), *remarks]
    encoder, X = TableEncoder.fit_transform(columns["pool"], kept, labels, notes)
    held_out = {r: Rows(encoder.transform(tables[r], i, notes), y) for r, (i, y) in known.items()}
    ids, skipped = row_ids(columns["pool"]), np.delete(np.arange(len(pool.cells)), kept)
    _check_unique(ids, options)
    unlabelled = Unlabelled(skipped, ids[skipped], pool.cells.iloc[skipped])
    data = Dataset(
        Rows(X, y),
        held_out.get("validation"),
        held_out.get("test"),
        classes,
        ids[kept],
        pool.name,
        groups=_groups(columns["pool"], kept, notes),
        cells=pool.cells.iloc[kept].reset_index(drop=True).set_axis(_apart(names), axis=1),
        unlabelled=unlabelled if len(skipped) else None,
        test_ids=row_ids(columns["test"])[known["test"][0]] if "test" in known else None,
        notes=notes,
        encoder=encoder,
        raw=options.raw,
        held_out={
            r: replace(tables[r], cells=tables[r].cells.iloc[i]) for r, (i, _) in known.items()
        },
    )
    return with_key_columns(weighted(data, by_role), columns, used, given.entity is None)


def labelled(
    labels: Classes | Targets, columns: Columns, role: str, notes: list[str]
) -> tuple[Ints, Array]:
    """The positions of the rows that have a label, and their class numbers or numbers."""
    y, name = labels.transform(columns.column(columns.target), notes), columns.table.name
    if not len(rows := np.flatnonzero(~np.isnan(y))):
        raise InputError(f"No row of {name} has a label: give labelled {role} rows.")
    if missing := len(y) - len(rows):
        fate = "listed without a value" if role == "pool" else "left out"
        notes.append(f"Rows of {name} with no label, which are {fate}: {missing:,}.")
    return rows, y[rows].astype(np.int64 if isinstance(labels, Classes) else np.float64)


def row_ids(columns: Columns) -> Array:
    """The id column, or else the index: for a file, that is each row's position."""
    name = columns.options.id
    place = None if name is None else columns.find("data.id", name)
    return as_ids(
        columns.cells(place)
        if place is not None and place in columns
        else columns.table.cells.index
    )


def as_ids(cells: pd.Index | pd.Series) -> Array:
    """Numbers and plain times keep their type, and anything else is text."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufM":
        return cells.to_numpy()
    return np.array([c if isinstance(c, int) else str(c) for c in cells.tolist()], object)


def _with_file_habits(options: Options, pool: Table) -> Options:
    cells = pool.cells.iloc[:: 1 + pool.cells.size // 100_000]
    texts = cells.loc[:, [dtype.kind == "O" for dtype in cells.dtypes]].to_numpy(object).ravel()
    sample = Column("", pd.Series(["", *(t for t in texts if isinstance(t, str))]), options)
    decimal, day_first = file_decimal(sample, pool.separator), proven_day_first(sample)
    return replace(options, file_decimal=decimal, file_day_first=day_first)


def _check_unique(ids: Array, options: Options) -> None:
    if (repeated := pd.Series(ids).duplicated().to_numpy()).any():
        again, indexed = ids[repeated.argmax()], options.id is None
        first, second = np.flatnonzero(ids == again)[:2]
        raise InputError(
            f"{'The index' if indexed else f'data.id={options.id}'} repeats {str(again)!r}, in "
            f"rows {first} and {second}: give each row an id of its own, or "
            f"{'call reset_index()' if indexed else 'name it as data.entity and not data.id'}."
        )


def _weights(
    columns: Mapping[str, Columns], rows: Mapping[str, Ints], apart: Mapping[str, Any]
) -> dict[str, Floats]:
    """Of the labelled `rows` of each role that has weights. Held-out tables may lack the column."""
    pool, weights = columns["pool"], {}
    given = {role: (GIVEN_AS[role], array) for role, array in apart.items()}
    if (name := pool.options.weight) is not None:
        if (place := pool.find("data.weight", name)) == pool.target:
            raise InputError(f"data.weight={name} is the column of labels: name another.")
        form = NumberFormat.fit(pool.column(place))
        for role, own in columns.items():
            if role not in given and place in own:
                column = own.column(place)
                where = f"data.weight={name} of {own.table.name}"
                given[role] = where, form.read(column)[column.codes]
    for role in (role for role in columns if role in given):
        weights[role] = checked(*given[role], len(columns[role].table.cells), rows[role])
    return weights


def _groups(pool: Columns, rows: Ints, notes: list[str]) -> Array | None:
    """Each row's source, under its usual spelling."""
    if pool.options.group is None:
        return None
    column = pool.column(pool.find("data.group", pool.options.group), rows)
    names = Levels.fit(column, notes).transform(column, notes)
    note_gap_words(column, names, "source", notes)
    if column.distinct.dtype.kind in "biuf" and not column.gap.any():
        return np.array(column.distinct.tolist())[column.codes]
    return np.array([name.strip() or NO_GROUP for name in names])[column.codes]


def _apart(names: list[str]) -> list[str]:
    """Repeated names get a number, so that no column is lost when rows are written out."""
    seen: Counter[str] = Counter()
    apart = []
    for name in names:
        seen[name] += 1
        apart.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return apart
