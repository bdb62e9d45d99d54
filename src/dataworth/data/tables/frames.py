"""From tables of cells to a data set: which column plays which part, and every row encoded."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
import pandas as pd

from dataworth.arrays import Array, Bools
from dataworth.data.dataset import NO_GROUP, Dataset, Rows, Task, Unlabelled
from dataworth.data.tables import encoders
from dataworth.data.tables.column import Column
from dataworth.data.tables.dates import day_first_of
from dataworth.data.tables.kinds import Kind, Unused, kind_of
from dataworth.data.tables.labels import read_labels
from dataworth.data.tables.layout import Table, key
from dataworth.data.tables.limits import check_size
from dataworth.data.tables.numbers import Decimal, Habits, decimal_of
from dataworth.errors import InputError, unknown
from dataworth.settings import check

Name = str | int  # a column's name or, if none is called that, its position

USES = {
    "number": "Numbers",
    "category": "Categories",
    "date": "Dates",
    "text": "Text",
    "vector": "Vectors, as given",
    "identifier": "Not used, as identifiers",
    "constant": "Not used, as empty or constant",
}


@dataclass(frozen=True)
class Plan:
    """What the user says about their columns."""

    target: Name
    id: Name | None = None
    group: Name | None = None
    drop: Name | Sequence[Name] | None = ()
    kinds: Mapping[Name, Kind] | None = field(default_factory=dict)
    task: Task | None = None
    embed: str | None = None
    decimal: Decimal | None = None
    day_first: bool | None = None


def encoded(tables: Mapping[str, Table], plan: Plan) -> Dataset:
    """`tables` has the role "pool", and may have "validation" and "test"."""
    pool, notes = tables["pool"], [note for table in tables.values() for note in table.notes]
    check_size(pool.name, *pool.cells.shape)
    columns = Columns(tables)
    target = columns.find("data.target", plan.target)
    habits = {"pool": _habits(pool, plan, Habits(None))}
    habits |= {r: _habits(t, plan, habits["pool"]) for r, t in tables.items() if r != "pool"}
    labels = read_labels(columns.each(target), habits, plan.task, notes)
    known = {role: labels.known(role) for role in tables}
    for role, table in tables.items():
        _count_unlabelled(table, role, known[role], notes)
    features = _features(columns, plan, habits, known, notes)
    dtype = np.float64 if labels.classes is None else np.int64
    rows = {r: Rows(features[r], labels.y[r][known[r]].astype(dtype)) for r in tables}
    ids = _ids(columns, plan.id, "pool")
    kept, test = known["pool"], known.get("test")
    return Dataset(
        rows["pool"],
        rows.get("validation"),
        rows.get("test"),
        labels.classes,
        ids[kept],
        pool.name,
        groups=None if plan.group is None else _groups(columns, plan.group)[kept],
        notes=notes,
        cells=pool.cells[kept].reset_index(drop=True).set_axis(_apart(columns.names), axis=1),
        unlabelled=None if kept.all() else Unlabelled(np.flatnonzero(~kept), ids[~kept]),
        test_ids=None if test is None else _ids(columns, plan.id, "test")[test],
    )


class Columns:
    """The pool's columns by position, and the column of the same name in each other table."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.tables = tables
        self.names = [str(name) for name in tables["pool"].cells.columns]
        self.places: dict[str, dict[str, list[int]]] = {role: defaultdict(list) for role in tables}
        for role, table in tables.items():
            for place, name in enumerate(table.cells.columns):
                self.places[role][key(name)].append(place)

    def find(self, setting: str, name: Name) -> int:
        file = self.tables["pool"].name
        alike = self.places["pool"].get(key(name), [])
        found = [place for place in alike if self.names[place] == str(name)] or alike
        if len(found) > 1:
            raise InputError(f"{file} has {len(found)} columns called {name!r}: rename one.")
        if found:
            return found[0]
        if isinstance(name, int) and -len(self.names) <= name < len(self.names):
            return name % len(self.names)
        if self.names == list(map(str, range(len(self.names)))):
            raise InputError(
                f"{setting}={name} is not a column of {file}, which seems to have no header: give "
                f"a position from 0 to {len(self.names) - 1}, or data.header=true."
            )
        error = unknown(f"column for {setting} in {file}:", name, map(_escaped, self.names))
        raise InputError(f"{error} {self.tables['pool'].doubt}".strip())

    def place(self, role: str, place: int) -> int | None:
        """Where another table has the pool's column. Columns of one name pair up in order."""
        name = key(self.names[place])
        own, theirs = self.places["pool"][name], self.places[role].get(name, [])
        return theirs[own.index(place)] if len(own) == len(theirs) else None

    def cells(self, role: str, place: int) -> pd.Series:
        table, found = self.tables[role], self.place(role, place)
        if found is None:
            raise InputError(
                f"{table.name} has no column {self.names[place]!r}, which "
                f"{self.tables['pool'].name} has: give both the same columns."
            )
        return table.cells.iloc[:, found]

    def each(self, place: int) -> dict[str, Column]:
        return {role: Column(self.names[place], self.cells(role, place)) for role in self.tables}


def _habits(table: Table, plan: Plan, usual: Habits) -> Habits:
    """What the user says, else what the file shows, else what the pool's file did."""
    cells = table.cells.iloc[:: 1 + table.cells.size // 100_000]
    texts = cells.loc[:, [dtype.kind == "O" for dtype in cells.dtypes]].to_numpy(object).ravel()
    words = Column(
        "", pd.Series([cell for cell in texts if isinstance(cell, str)], dtype=object)
    ).words
    orders = (plan.day_first, day_first_of(words), usual.day_first)
    return Habits(
        plan.decimal or decimal_of(words, table.separator) or usual.decimal,
        next((order for order in orders if order is not None), None),
    )


def _features(
    columns: Columns,
    plan: Plan,
    habits: Mapping[str, Habits],
    known: Mapping[str, Bools],
    notes: list[str],
    unique: Kind | Unused = "identifier",
) -> dict[str, Array]:
    """`unique` is the part that a column of words plays if they differ in nearly every row."""
    fit: dict[str, Any] = {kind: getattr(encoders, kind) for kind in get_args(Kind)}
    if plan.embed:
        fit["text"] = encoders.embedded(plan.embed)
    blocks: dict[str, list[Array]] = {role: [] for role in known}
    uses: dict[str, list[str]] = defaultdict(list)
    remarks: list[str] = []
    width = 0
    for place, kind in _candidates(columns, plan).items():
        name = columns.names[place]
        if kind is None and _holds_vectors(columns.cells("pool", place)):
            new = {r: _all_vectors(name, columns.cells(r, place)[k]) for r, k in known.items()}
            use = "vector"
        else:
            pool = Column(name, columns.cells("pool", place), known["pool"])
            use, new = kind or kind_of(pool, habits["pool"], unique), {}
            if use in fit:
                encode = fit[use](pool, habits["pool"], remarks)
                for role, kept in known.items():
                    own = pool if role == "pool" else Column(name, columns.cells(role, place), kept)
                    new[role] = encode(own, habits[role]).astype(np.float32)[own.codes]
        uses[use].append(name)
        for role, block in new.items():
            blocks[role].append(block)
        width += new["pool"].shape[1] if new else 0
        check_size("The encoded table", len(known["pool"]), width)
    if unique == "identifier" and uses[unique] and not (uses["text"] if plan.embed else width):
        # With nothing else to learn from, names or web addresses are the data.
        return _features(columns, plan, habits, known, notes, "text")
    _check_uses(uses, plan, columns.tables["pool"].name)
    notes += [f"{USES[use]}: {_listing(uses[use])}." for use in USES if uses[use]]
    notes += remarks[:10] + [f"{len(remarks) - 10} more columns likewise."] * (len(remarks) > 10)
    return {role: np.hstack(parts) for role, parts in blocks.items()}


def _candidates(columns: Columns, plan: Plan) -> dict[int, Kind | None]:
    """The columns that play no other part, each with its kind if the user gave one."""
    dropped = [plan.drop] if isinstance(plan.drop, str | int) else plan.drop or []
    if isinstance(plan.drop, str) and key(plan.drop) not in columns.places["pool"]:
        dropped = plan.drop.strip("[]").split(",")  # a list with accents reaches us as text
    parts = [("target", plan.target), ("id", plan.id), ("group", plan.group)]
    parts += [("drop", name) for name in dropped]
    taken = {columns.find(f"data.{part}", name) for part, name in parts if name is not None}
    if not isinstance(plan.kinds or {}, Mapping):
        raise InputError("data.kinds must map columns to kinds, as in data.kinds={zip:category}.")
    kinds = {}
    for name, kind in (plan.kinds or {}).items():
        check(f"data.kinds.{name}", kind, Kind)
        kinds[columns.find("data.kinds", name)] = kind
    return {i: kinds.get(i) for i in range(len(columns.names)) if i not in taken}


def _check_uses(uses: Mapping[str, list[str]], plan: Plan, file: str) -> None:
    if not any(uses[use] for use in (*get_args(Kind), "vector")):
        skipped = uses["identifier"] + uses["constant"]
        why = f" ({_listing(skipped)}: identifiers or constant)" if skipped else ""
        raise InputError(
            f"{file} has no column to learn from{why}: check data.separator and data.drop, or "
            "name a column's kind, as in data.kinds={NAME:text}."
        )
    if plan.embed and not uses["text"]:
        raise InputError(
            f"data.embed needs a column of text, and {file} seems to have none: name it, as in "
            "data.kinds={NAME:text}."
        )


def _holds_vectors(cells: pd.Series) -> bool:
    """Whether the first cells hold equally long lists of numbers, as stored embeddings do."""
    return isinstance(cells.iloc[0], list | np.ndarray) and _vectors(cells.iloc[:5]) is not None


def _vectors(cells: pd.Series) -> Array | None:
    try:
        vectors = np.array(cells.tolist(), np.float32)
    except (TypeError, ValueError):
        return None
    return vectors.reshape(len(cells), -1) if vectors.size and np.isfinite(vectors).all() else None


def _all_vectors(name: str, cells: pd.Series) -> Array:
    if (vectors := _vectors(cells)) is None:
        raise InputError(
            f"Column {name!r} holds lists that are not all finite numbers of one length: mend "
            "them, or leave it out with data.drop."
        )
    return vectors


def _count_unlabelled(table: Table, role: str, known: Bools, notes: list[str]) -> None:
    if not known.any():
        raise InputError(f"No row of {table.name} has a label: give labelled {role} rows.")
    if missing := int((~known).sum()):
        fate = "listed without a value" if role == "pool" else "left out"
        notes.append(f"Rows of {table.name} with no label, which are {fate}: {missing:,}.")


def _ids(columns: Columns, name: Name | None, role: str) -> Array:
    """The id column, or else the index: for a file, that is each row's position."""
    place = None if name is None else columns.find("data.id", name)
    if place is None or columns.place(role, place) is None:
        cells, what, fix = columns.tables[role].cells.index, "The index", "call reset_index()"
    else:
        cells, what, fix = columns.cells(role, place), f"data.id={name}", "leave data.id out"
    ids = as_ids(cells)
    if role == "pool" and (repeated := pd.Series(ids).duplicated().to_numpy()).any():
        again = ids[repeated.argmax()]
        first, second = np.flatnonzero(ids == again)[:2]
        raise InputError(
            f"{what} repeats {str(again)!r}, in rows {first} and {second}: give each row an id of "
            f"its own, or {fix}."
        )
    return ids


def as_ids(cells: pd.Index | pd.Series) -> Array:
    """Numbers and plain times keep their type, and anything else is text."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufM":
        return cells.to_numpy()
    return np.array([c if isinstance(c, int) else str(c) for c in cells.tolist()], object)


def _groups(columns: Columns, name: Name) -> Array:
    """Each row's group, under its commonest spelling."""
    column = Column(str(name), columns.cells("pool", columns.find("data.group", name)))
    names = column.spelt(column.keys.to_numpy(object))
    if column.gap.any():
        names = np.where(column.gap, NO_GROUP, names.astype(str))
    return np.array(names.tolist())[column.codes]


def _apart(names: list[str]) -> list[str]:
    """Repeated names get a number, so that no column is lost when rows are written out."""
    seen: Counter[str] = Counter()
    apart = []
    for name in names:
        seen[name] += 1
        apart.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return apart


def _escaped(name: str) -> str:
    """With line breaks and terminal codes as text."""
    return repr(name)[1:-1]


def _listing(names: list[str]) -> str:
    shown = ", ".join(_escaped(name) or "(unnamed)" for name in names[:30])
    return shown + (f" and {len(names) - 30:,} more" if len(names) > 30 else "")
