"""`subset=`: the rows that a selection lists."""

from pathlib import Path

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Dataset
from dataworth.data.row_order import has_positional_ids, moved_rows, require_same_order
from dataworth.errors import InputError
from dataworth.results.saved import saved_summary
from dataworth.results.selection import Selection

MAX_RELABELLED = 0.1  # of a selection, past which its ids are taken to name other rows


def rows_of(subset: str | None, data: Dataset) -> Ints:
    """The pool rows whose ids a selection file lists, or all of them."""
    if subset is None:
        return np.arange(len(data.pool))
    path = Path(subset).expanduser()
    path = path / Selection.table if path.is_dir() else path
    columns = _columns(path)
    # An id that looks like a formula was written with an apostrophe in front.
    places = {
        f"{mark}{name}": row for mark in ("'", "") for row, name in enumerate(data.ids.tolist())
    }
    for name in (name for name in columns["id"] if name not in places):
        raise InputError(
            f"subset={subset} lists the id {name!r}, which {data.name} lacks: give the same "
            "data settings as the run that made it."
        )
    rows = np.array([places[name] for name in columns["id"]], np.int64)
    if saved := saved_summary(path.parent).get("row_order"):
        require_same_order(f"subset={subset}", data, saved)
    elif (
        "label" in columns
        and has_positional_ids(data)
        and _relabelled(columns["label"], data, rows)
    ):
        raise moved_rows(f"subset={subset}", data)
    if len(np.unique(data.pool.y[rows])) < (2 if data.n_classes else 1):
        raise InputError(f"subset={subset} holds no rows or only one class: choose more rows.")
    return np.unique(rows)


def _relabelled(then: list[str], data: Dataset, rows: Ints) -> bool:
    """A selection without its summary has only its labels to show that the rows have moved."""
    now = map(str, data.labels[rows].tolist())
    changed = [old.lstrip("'") != new.lstrip("'") for old, new in zip(then, now, strict=True)]
    return sum(changed) > MAX_RELABELLED * len(rows)


def _columns(path: Path) -> dict[str, list[str]]:
    from dataworth.data.readers.tables.files import read_table
    from dataworth.data.readers.tables.options import Options
    from dataworth.files import existing_file

    cells = read_table(existing_file("subset", str(path)), Options(header=True)).cells
    columns = {
        str(name).strip().lower(): [str(cell).strip() for cell in column.tolist()]
        for name, column in cells.items()
    }
    if "id" not in columns:
        raise InputError(f"subset={path} has no column called id: give a selection.csv.")
    return columns
