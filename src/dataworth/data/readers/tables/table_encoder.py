"""A whole table's encoder: which column plays which part, fitted on the pool, for any rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dataworth.arrays import Array, Ints
from dataworth.data.readers.tables import encoders
from dataworth.data.readers.tables.column import Column
from dataworth.data.readers.tables.kinds import Use, kind_of
from dataworth.data.readers.tables.labels import Classes, Targets
from dataworth.data.readers.tables.layout import Table, key
from dataworth.data.readers.tables.limits import check_size
from dataworth.data.readers.tables.options import Kind, Name, Options
from dataworth.errors import InputError, unknown
from dataworth.settings import check

REMARKS = 10  # about single columns. Merged spellings are listed beyond that
USES: dict[Use, tuple[str, type[encoders.ColumnEncoder] | None]] = {
    "number": ("Numbers", encoders.Number),
    "category": ("Categories", encoders.Category),
    "date": ("Dates", encoders.Date),
    "text": ("Text", encoders.Text),
    "vector": ("Vectors, as given", encoders.Vector),
    "identifier": ("Not used, as identifiers", None),
    "constant": ("Not used, as empty or constant", None),
}


class Columns:
    """A table's columns, by the position that the column of the same name has in the pool."""

    def __init__(self, table: Table, names: list[str], options: Options) -> None:
        self.table, self.names, self.options = table, names, options
        self.ours, self.theirs = _places(names), _places(table.cells.columns)

    def find(self, setting: str, name: Name) -> int:
        alike, file = self.ours.get(key(name), []), self.table.name
        places = [place for place in alike if self.names[place] == str(name)] or alike
        if len(places) > 1:
            raise InputError(f"{file} has {len(places)} columns called {name!r}: rename one.")
        if places or (isinstance(name, int) and -len(self.names) <= name < len(self.names)):
            return places[0] if places else int(name) % len(self.names)
        if self.names == list(map(str, range(len(self.names)))):
            raise InputError(
                f"{setting}={name} is not a column of {file}, which seems to have no header: give "
                f"a position from 0 to {len(self.names) - 1}, or data.header=true."
            )
        error = unknown(f"column for {setting} in {file}:", name, map(_escaped, self.names))
        raise InputError(f"{error} {self.table.doubt}".strip())

    @property
    def target(self) -> int:
        if self.options.target is None:
            listed = ", ".join(map(_escaped, self.names[-30:]))
            raise InputError(
                f"Name the column of labels with data.target=COLUMN, one of: {listed}."
            )
        return self.find("data.target", self.options.target)

    def __contains__(self, place: int) -> bool:
        name = key(self.names[place])
        return len(self.ours[name]) == len(self.theirs.get(name, []))

    def cells(self, place: int) -> pd.Series:
        """Columns of one name pair up in order."""
        if place not in self:
            raise InputError(
                f"{self.table.name} has no column {self.names[place]!r}, which the training rows "
                "have: give both the same columns."
            )
        name = key(self.names[place])
        position = self.theirs[name][self.ours[name].index(place)]
        return self.table.cells.iloc[:, position].reset_index(drop=True)

    def column(self, place: int, rows: Ints | None = None) -> Column:
        cells = self.cells(place)
        cells = cells if rows is None or len(rows) == len(cells) else cells.iloc[rows]
        return Column(self.names[place], cells, self.options, self.table.typed)


@dataclass(frozen=True)
class TableEncoder:
    """All that is needed to give new rows the features and labels that the pool's got."""

    options: Options
    names: list[str]  # of all the pool's columns
    target: int  # its position among them
    typed: bool
    labels: Classes | Targets
    features: list[tuple[int, encoders.ColumnEncoder]]  # each with its column's position

    @classmethod
    def fit_transform(
        cls,
        pool: Columns,
        rows: Ints,
        labels: Classes | Targets,
        notes: list[str],
        unique: Use = "identifier",
    ) -> tuple[Self, Array]:
        """The encoder of these rows of the pool, and their features."""
        options, features, remarks = pool.options, [], list[str]()
        uses: dict[Use, list[str]] = defaultdict(list)
        blocks = _Blocks(len(rows))
        for place, kind in candidates(pool).items():
            column = pool.column(place, rows)
            uses[use := kind or kind_of(column, unique)].append(column.name)
            if encoder := encoders.Embedding if use == "text" and options.embed else USES[use][1]:
                features.append((place, encoder.fit(column)))
                blocks.add(features[-1][1], column, remarks)
        if (
            unique == "identifier"
            and uses[unique]
            and not (uses["text"] if options.embed else features)
        ):
            # With nothing else to learn from, names or web addresses are the data.
            return cls.fit_transform(pool, rows, labels, notes, "text")
        if not features or (options.embed and not uses["text"]):
            wanted = "of text for data.embed" if features else "to learn from"
            raise InputError(
                f"{pool.table.name} has no column {wanted}: check data.separator and data.drop, "
                "or name a column's kind, as in data.kinds={NAME:text}."
            )
        notes += [
            f"{title}: {_listing(uses[use])}." for use, (title, _) in USES.items() if uses[use]
        ]
        notes += remarks[:REMARKS] + [r for r in remarks[REMARKS:] if ": merged " in r]
        if len(remarks) > REMARKS:
            notes.append(f"{len(remarks) - REMARKS:,} more columns have such remarks.")
        options = replace(options, drop=None, kinds=None)
        return cls(
            options, pool.names, pool.target, pool.table.typed, labels, features
        ), blocks.joined()

    def columns(self, table: Table) -> Columns:
        return Columns(table, self.names, self.options)

    def transform(self, table: Table, rows: Ints, notes: list[str]) -> Array:
        """(rows, width) float32 features."""
        columns, blocks, remarks = self.columns(table), _Blocks(len(rows)), list[str]()
        for place, encoder in self.features:
            blocks.add(encoder, columns.column(place, rows), remarks)
        notes += [f"In {table.name}: {remark}" for remark in remarks if remark not in notes]
        return blocks.joined()

    def refit(self, pool: Table) -> Self:
        """With the same use of each column, and the statistics of these rows alone."""
        columns = self.columns(pool)
        return replace(self, features=[(i, old.fit(columns.column(i))) for i, old in self.features])


class _Blocks:
    """Each column's features, kept by distinct cell until the whole is known to fit in memory."""

    def __init__(self, rows: int) -> None:
        self.rows, self.ends, self.parts = rows, [0], list[tuple[Array, Array]]()

    def add(self, encoder: encoders.ColumnEncoder, column: Column, notes: list[str]) -> None:
        block = encoder.transform(column, notes).astype(np.float32, copy=False)
        self.parts.append((block, column.codes.astype(np.min_scalar_type(len(block)))))
        self.ends.append(self.ends[-1] + block.shape[1])
        check_size("The encoded table", self.rows, self.ends[-1])

    def joined(self) -> Array:
        X = np.empty((self.rows, self.ends[-1]), np.float32)
        for (block, codes), start in zip(self.parts, self.ends, strict=False):
            X[:, start : start + block.shape[1]] = block[codes]
        return X


def _places(names: Iterable[object]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[key(name)].append(place)
    return dict(places)


def candidates(pool: Columns) -> dict[int, Kind | None]:
    """The columns that play no other part, each with its kind if the user gave one."""
    options, drop = pool.options, pool.options.drop
    dropped = [drop] if isinstance(drop, str | int) else drop or []
    if isinstance(drop, str) and key(drop) not in pool.ours:
        dropped = drop.strip("[]").split(",")  # a list with accents may reach us as text
    parts = [("target", options.target), ("id", options.id), ("group", options.group)]
    parts += [("weight", options.weight), *(("drop", name) for name in dropped)]
    taken = {pool.find(f"data.{part}", name) for part, name in parts if name is not None}
    if not isinstance(options.kinds or {}, Mapping):
        raise InputError("data.kinds must map columns to kinds, as in data.kinds={zip:category}.")
    kinds = {}
    for name, kind in (options.kinds or {}).items():
        check(f"data.kinds.{name}", kind, Kind)
        kinds[pool.find("data.kinds", name)] = kind
    # The entity and the time are features only if the user gives them a kind.
    for part, column in (("entity", options.entity), ("time", options.time)):
        if column is not None and column is not False:
            taken |= {pool.find(f"data.{part}", column)} - kinds.keys()
    return {i: kinds.get(i) for i in range(len(pool.names)) if i not in taken}


def _escaped(name: str) -> str:
    """With line breaks and terminal codes as text."""
    return repr(name)[1:-1]


def _listing(names: list[str]) -> str:
    shown = ", ".join(_escaped(name) or "(unnamed)" for name in names[:30])
    return shown + (f" and {len(names) - 30:,} more" if len(names) > 30 else "")
