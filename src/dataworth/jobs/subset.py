"""`subset=` and `core=`: the rows that a selection, a file or a list names."""

from pathlib import Path

import numpy as np

from dataworth.arrays import Array, Ints
from dataworth.data.dataset import Dataset
from dataworth.data.row_order import has_positional_ids, moved_rows, require_same_order
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.jobs.pools import size_of
from dataworth.problem import Problem
from dataworth.results.saved import saved_summary
from dataworth.results.selection import Selection
from dataworth.selection.embedding import Embedding

MAX_RELABELLED = 0.1  # of a selection, past which its ids are taken to name other rows


Core = str | Array | None  # a path; or positions, a mask or ids


def rows_of(subset: str | None, data: Dataset) -> Ints:
    """The pool rows whose ids a selection file lists, or all of them."""
    if subset is None:
        return np.arange(len(data.pool))
    rows = _listed_in("subset", subset, data)
    if len(np.unique(data.pool.y[rows])) < (2 if data.n_classes else 1):
        raise InputError(f"subset={subset} holds no rows or only one class: choose more rows.")
    return np.unique(rows)


def core_of(given: object) -> Core:
    if given is None or isinstance(given, str | Path):
        return None if given is None else str(given)
    core = given.ids.astype(str) if isinstance(given, Selection) else np.asarray(given)
    if core.ndim != 1 or (len(core) and core.dtype.kind not in "biuUO"):
        raise InputError(
            "core must list rows: give their positions or ids, a mask, or an earlier selection."
        )
    return core


def core_rows(core: Core, subject: Problem | Game) -> Ints:
    """Distinct positions in the pool, or among a game's players, in the order given."""
    if core is None or (not isinstance(core, str) and not len(core)):
        return np.zeros(0, np.int64)
    data = subject.data if isinstance(subject, Problem | Embedding) else None
    if isinstance(core, str) or core.dtype.kind in "UO":
        if data is None:
            raise InputError("A game's core is a list of positions: give core=[0,3].")
        listed = isinstance(core, str)
        rows = _listed_in("core", str(core), data) if listed else _named("core", list(core), data)
    else:
        n = len(data.listed_ids) if data else size_of(subject)
        if core.dtype.kind == "b" and len(core) != n:
            raise InputError(f"core as a mask must have one entry for each of the {n:,} rows.")
        rows = np.flatnonzero(core) if core.dtype.kind == "b" else core
        for wrong in rows[~np.isin(rows, data.positions) if data else (rows < 0) | (rows >= n)]:
            raise InputError(
                f"core has the position {wrong}, where there is no row to choose: give positions "
                f"of labelled rows, from 0 to {n - 1:,}."
            )
        rows = data.positions.searchsorted(rows) if data else rows
    return np.array(list(dict.fromkeys(rows.tolist())), np.int64)


def _listed_in(setting: str, given: str, data: Dataset) -> Ints:
    path, who = Path(given).expanduser(), f"{setting}={given}"
    path = path / Selection.table if path.is_dir() else path
    columns = _columns(setting, path)
    rows = _named(who, columns["id"], data)
    if saved := saved_summary(path.parent).get("row_order"):
        require_same_order(who, data, saved)
    elif (
        "label" in columns
        and data.has_targets
        and has_positional_ids(data)
        and _relabelled(columns["label"], data, rows)
    ):
        raise moved_rows(who, data)
    return rows


def _named(who: str, ids: list[str], data: Dataset) -> Ints:
    # An id that looks like a formula was written with an apostrophe in front.
    places = {
        f"{mark}{name}": row for mark in ("'", "") for row, name in enumerate(data.ids.tolist())
    }
    for name in (str(name) for name in ids if str(name) not in places):
        raise InputError(
            f"{who} lists the id {name!r}, which {data.name} lacks: give the same "
            "data settings as the run that made it."
        )
    return np.array([places[str(name)] for name in ids], np.int64)


def _relabelled(then: list[str], data: Dataset, rows: Ints) -> bool:
    """A selection without its summary has only its labels to show that the rows have moved."""
    now = map(str, data.labels[rows].tolist())
    changed = [old.lstrip("'") != new.lstrip("'") for old, new in zip(then, now, strict=True)]
    return sum(changed) > MAX_RELABELLED * len(rows)


def _columns(setting: str, path: Path) -> dict[str, list[str]]:
    from dataworth.data.readers.tables.files import read_table
    from dataworth.data.readers.tables.options import Options
    from dataworth.files import existing_file

    cells = read_table(existing_file(setting, str(path)), Options(header=True)).cells
    columns = {
        str(name).strip().lower(): [str(cell).strip() for cell in column.tolist()]
        for name, column in cells.items()
    }
    if "id" not in columns:
        raise InputError(f"{setting}={path} has no column called id: give a selection.csv.")
    return columns
