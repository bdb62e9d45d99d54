"""The columns that say how rows may be split: whose they are, and when they happened."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import FIELDS, Dataset
from dataworth.data.readers.tables import encoders
from dataworth.data.readers.tables.column import Column
from dataworth.data.readers.tables.kinds import ID_NAME, SERIAL_NAME, kind_of, words_of
from dataworth.data.readers.tables.numbers import NumberFormat
from dataworth.data.readers.tables.options import Options
from dataworth.data.readers.tables.table_encoder import Columns, candidates
from dataworth.errors import InputError

PEOPLE = "user|customer|client|member|patient|employee|person|participant|respondent|student"
PEOPLE += "|speaker|household|borrower|subject|account|cust"
PERSON_NAME = re.compile(rf"\b({PEOPLE})[ .-]?(id|uuid|guid|no|nr|nbr|number|key|#)\.?$|^mrn$")
BARE_NAME = re.compile(PEOPLE)  # `subject` may as well hold school subjects, so its cells decide
MIN_ENTITIES = 10
MIN_REPEATS = 0.02  # of the rows repeat an earlier row's identifier. Fewer are slips
MAX_SHARE = 0.25  # of the rows that one entity may have


def with_entity_found(pool: Columns, rows: Ints, sources: Array | None) -> Options:
    """The options, with an identifier that repeats as the entity if the user said nothing.

    A dropped column counts too, as its rows belong together all the same. People come before
    things such as orders, and then the column that keeps most rows together.
    """
    options, found = pool.options, []
    if options.entity is not None or len(candidates(pool)) < 2:
        return options
    undropped = Columns(pool.table, pool.names, replace(options, drop=None))
    for place, kind in candidates(undropped).items():
        name = words_of(pool.names[place])
        named = any(pattern.search(name) for pattern in (PERSON_NAME, ID_NAME, SERIAL_NAME))
        if kind or not (named or BARE_NAME.fullmatch(name)):
            continue
        column = pool.column(place, rows)
        if not _repeats(column) or (sources is not None and _same_parts(column, sources[rows])):
            continue
        if PERSON_NAME.search(name) or (not named and _are_codes(column)):
            found.append((0, len(column.distinct), place))
        elif named and kind_of(column) == "identifier":
            found.append((1, len(column.distinct), place))
    if not found:
        return options
    name = pool.names[place := min(found)[2]]
    if pool.names.count(name) > 1:
        return options
    if pool.cells(place).dtype == "category":  # a frame's types are believed, as `kinds` are
        options = replace(options, kinds={**(options.kinds or {}), name: "category"})
    return replace(options, entity=name)


def _repeats(column: Column) -> bool:
    counts = column.counts[~column.gap]
    enough = len(counts) >= MIN_ENTITIES and counts.max() <= MAX_SHARE * len(column.codes)
    return bool(enough and counts.sum() - len(counts) >= MIN_REPEATS * len(column.codes))


def _are_codes(column: Column) -> bool:
    """Such as 17 or S017."""
    return column.rows(column.matches(r"[a-z]*[ _-]?\d+")) > 0.9 * column.filled


def _same_parts(column: Column, sources: Array) -> bool:
    source, names = pd.factorize(sources, use_na_sentinel=False)
    return len(names) == len(column.distinct) and bool((source == column.codes).all())


def with_key_columns(
    data: Dataset, columns: Mapping[str, Columns], rows: Mapping[str, Ints], found: bool
) -> Dataset:
    """From the labelled `rows` of each role. Held-out tables may lack the columns.

    `found` says that the entity is our own choice.
    """
    pool, notes, remarks = columns["pool"], list[str](), list[str]()
    by_setting: dict[str, dict[str, Column]] = {"entity": {}, "time": {}}
    for setting, by_role in by_setting.items():
        if (name := getattr(pool.options, setting)) is None or name is False:
            continue
        if (place := pool.find(f"data.{setting}", name)) == pool.target:
            raise InputError(f"data.{setting}={name} is the column of labels: name another.")
        by_role |= {r: own.column(place, rows[r]) for r, own in columns.items() if place in own}
        if place in candidates(pool):
            remarks.append(f"The {setting} is a feature too, as you gave its column a kind.")
    entities = entities_of(by_setting["entity"], notes)
    if entities and found:
        notes[0] = (
            f"{by_setting['entity']['pool'].name!r} repeats, so it is taken as the entity "
            f"(data.entity=false turns that off). {notes[0]}"
        )
    times = times_of(by_setting["time"], notes)
    return with_keys(data, entities, times, notes + remarks)


def with_keys(
    data: Dataset, entities: Mapping[str, Array], times: Mapping[str, Array], notes: list[str]
) -> Dataset:
    """With the entities' numbers and the times of some of the roles in `FIELDS`."""
    fields: dict[str, Any] = {}
    for name, by_role in (("entities", entities), ("times", times)):
        for role, column in by_role.items():
            if role == "pool":
                fields[name] = column
            else:
                rows = fields.get(FIELDS[role], getattr(data, FIELDS[role]))
                fields[FIELDS[role]] = replace(rows, **{name: column})
    return replace(data, notes=[*data.notes, *notes], **fields) if fields else data


def as_columns(setting: str, given: Mapping[str, Any], data: Dataset) -> dict[str, Column]:
    """A caller's arrays, one for each of some roles."""
    columns = {}
    for role, array in given.items():
        if isinstance(array, str | int):
            raise InputError(
                f"{setting}={array!r} names a column, which only a DataFrame or a file that is "
                "yet to be read has: give an array with one entry for each row."
            )
        if (rows := getattr(data, FIELDS[role])) is None:
            continue
        count = len(data.listed_ids) if role == "pool" else len(rows)
        if np.shape(array) != (count,):
            raise InputError(
                f"{setting} has shape {np.shape(array)}: give one for each of {count:,} rows."
            )
        cells = pd.Series(array).reset_index(drop=True)
        cells = cells.iloc[data.positions] if role == "pool" else cells
        columns[role] = Column(setting, cells, Options(), typed=True)
    return columns


def entities_of(columns: Mapping[str, Column], notes: list[str]) -> dict[str, Ints]:
    """Each role's entities, numbered alike in all. A row with a gap is an entity of its own."""
    if not columns:
        return {}
    names = []
    for column in columns.values():
        spelt = np.array([spelling.strip() for spelling in column.spellings], object)
        names.append(np.where(column.gap, np.array(None), spelt)[column.codes])
    numbers, distinct = pd.factorize(np.concatenate(names), sort=True)
    # They keep the order of the user's own, by which a splitter such as GroupKFold deals them.
    if len(distinct) and not pd.isna(amounts := pd.to_numeric(distinct, errors="coerce")).any():
        numbers = np.where(numbers < 0, -1, amounts.argsort(kind="stable").argsort()[numbers])
    numbers[numbers < 0] = len(distinct) + np.arange(np.sum(numbers < 0))
    ends = np.cumsum([len(own) for own in names])
    entities = dict(zip(columns, np.split(numbers, ends[:-1]), strict=True))
    notes.append(
        f"The rows of each of {len(np.unique(entities['pool'])):,} entities stay on one side of "
        "every split that is made here."
    )
    return entities


def times_of(columns: Mapping[str, Column], notes: list[str]) -> dict[str, Floats]:
    """Each role's times, from dates or from numbers that rise with time."""
    if not columns:
        return {}
    pool, times = columns["pool"], {}
    date = encoders.Date.fit(pool) if kind_of(pool) == "date" else None
    for role, column in columns.items():
        values = date.read(column, []) if date else NumberFormat.fit(pool).read(column)
        if (bad := ~np.isfinite(values)).any():
            raise InputError(
                f"The time {column.name!r} has {column.example(bad)} of the {role} rows: give "
                "each row a date or a number."
            )
        times[role] = values[column.codes]
    notes.append(f"Rows that are held out here are later, by {pool.name!r}, than those trained on.")
    return times
