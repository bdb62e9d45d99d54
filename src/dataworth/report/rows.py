"""A result's rows beside the user's own cells, cut to what a page can hold."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.arrays import Array, Ints
from dataworth.data.dataset import Dataset
from dataworth.data.matrices import as_array, flat, width
from dataworth.data.splits import distinct_rows
from dataworth.report.thumbnails import SIDES, affordable, has_pictures, thumbnails
from dataworth.results.tables import Columns

BYTES = 4_000_000  # of cells on a page
CELLS = 300_000
OWN_COLUMNS = 60
FEATURES = 12  # that are shown of an array
LETTERS = 2000  # of a cell
LABELS = ("label", "new_label", "suggested_label")
CLUSTERS = 20


@dataclass(frozen=True)
class Sheet:
    """`rows` hold plain cells under `names`, of which the last `own` are the user's."""

    names: list[str]
    rows: list[list[Any]]
    own: int
    pictures: list[str]
    total: int  # rows in the result
    ranked: bool  # whether rows go from the least valuable to the most
    more_columns: int = 0
    cut_at: int | None = None  # the length to which texts were cut, if any was


@dataclass(frozen=True)
class Case:
    """One row beside others, in `parts` that have the same columns, by heading."""

    title: str
    outcome: str
    parts: dict[str, Sheet]


def sheet(columns: Columns, data: Dataset | None, most: int | None = None) -> Sheet:
    """Every row that fits. If they have values, those left out are from the middle."""
    total = len(next(iter(columns.values()), ()))
    places = _places(columns, data)
    data = None if places is None else data
    pictured = data is not None and has_pictures(data)
    width = len(columns) + (0 if data is None else min(_width(data), OWN_COLUMNS))
    count, side = min(most or total, CELLS // max(width, 1)), SIDES[-1]
    if data is not None and pictured and most is None:
        count, side = affordable(data, count)
    while True:
        order = _ends(columns, total, count)
        names, rows = _cells(columns, data, places, order)
        if (size := page_bytes(rows)) <= BYTES:
            break
        count = int(0.9 * len(order) * BYTES / size)
    pictures = [""] * len(order) if pictured else []
    if data is not None and places is not None and pictured:
        found = np.flatnonzero(places[order] >= 0)
        for row, picture in zip(found, thumbnails(data, places[order][found], side), strict=True):
            pictures[row] = picture
    own = len(names) - len(columns)
    more = 0 if data is None or pictured else _width(data) - own
    is_cut = any(isinstance(cell, str) and len(cell) > LETTERS for row in rows for cell in row)
    cut_at = LETTERS if is_cut else None
    return Sheet(names, rows, own, pictures, total, "value" in columns, more, cut_at)


def page_bytes(cells: object) -> int:
    text = json.dumps(cells, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&'"))  # a page spells these as \u003c


def page_cells(name: str, column: Array) -> list[Any]:
    """Ids and labels stay whole, since a saved file must still name the same rows and labels."""
    cells = (column.astype(str) if column.dtype.kind in "Mm" else column).tolist()
    return [plain(cell, whole=name == "id" or name in LABELS) for cell in cells]


def copies(data: Dataset) -> tuple[str, Columns] | None:
    """A sentence on the rows that have exact copies, and the largest clusters of them."""
    first, kind = distinct_rows(data.pool.X)
    sizes = np.bincount(kind)
    if len(first) == len(kind):
        return None
    largest = np.argsort(-sizes, kind="stable")[: min(CLUSTERS, (sizes > 1).sum())]
    members = [np.flatnonzero(kind == cluster) for cluster in largest]
    disputed = len(np.unique(kind[data.pool.y != data.pool.y[first][kind]]))
    sentence = (
        f"Rows with the same features as an earlier row: {len(kind) - len(first):,} of "
        f"{len(kind):,}. Clusters: {(sizes > 1).sum():,}. Clusters whose labels disagree: "
        f"{disputed:,}." + (f" The {CLUSTERS} largest:" if (sizes > 1).sum() > CLUSTERS else "")
    )
    labels = data.labels
    table = {
        "rows": sizes[largest],
        "ids": np.array([_some(data.ids[rows].tolist()) for rows in members]),
        "labels": np.array([_some(list(dict.fromkeys(labels[rows].tolist()))) for rows in members]),
    }
    if has_pictures(data):
        return sentence, table | {"picture": np.array(thumbnails(data, first[largest]))}
    cells = zip(*(column for _, column in _own(data, first[largest])), strict=True)
    previews = [cut(" · ".join(str(c) for c in row if c is not None), 150) for row in cells]
    return sentence, table | {"first of them": np.array(previews)}


def plain(cell: Any, whole: bool = False) -> Any:
    """A number, text or None, as JSON and a page take them."""
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    if isinstance(cell, float) and math.isfinite(cell):
        return cell if whole or cell.is_integer() else float(f"{cell:.7g}")
    if isinstance(cell, float) and math.isnan(cell):
        return None
    if cell is None or (type(cell) is int and abs(cell) < 2**53):
        return cell
    return str(cell) if whole else cut(str(cell), LETTERS)


def cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[:letters] + "…"


def _places(columns: Columns, data: Dataset | None) -> Ints | None:
    """Each result row's place in the pool, or -1. None if the result's rows are not the pool's."""
    if data is None or "id" not in columns:
        return None
    ids = columns["id"].tolist()
    groups = set() if data.groups is None else set(data.groups.tolist())
    if len(ids) != len(data.listed_ids) and groups.issuperset(ids):
        return None
    place = {name: row for row, name in enumerate(data.ids.tolist())}
    return np.array([place.get(name, -1) for name in ids], np.int64)


def _ends(columns: Columns, total: int, count: int) -> Ints:
    if "value" not in columns:
        return np.arange(min(total, count))
    values = columns["value"].astype(np.float64)
    order, valued = np.argsort(values, kind="stable"), int(np.isfinite(values).sum())
    if count >= valued:
        return order[:count]
    return np.concatenate([order[: count - count // 2], order[valued - count // 2 : valued]])


def _cells(
    columns: Columns, data: Dataset | None, places: Ints | None, order: Ints
) -> tuple[list[str], list[list[Any]]]:
    shown = [(name, page_cells(name, column[order])) for name, column in columns.items()]
    if data is not None and places is not None and not has_pictures(data):
        found = (places[order] >= 0).tolist()
        for name, cells in _own(data, places[order]):
            shown.append(
                (name, [c if real else None for c, real in zip(cells, found, strict=True)])
            )
    rows = zip(*(cells for _, cells in shown), strict=True)
    return [name for name, _ in shown], list(map(list, rows))


def _own(data: Dataset, rows: Ints) -> list[tuple[str, list[Any]]]:
    if data.is_streamed:
        return []
    if data.cells is None:
        features = as_array(flat(data.pool.X[rows])[:, :FEATURES])
        return [(f"x{i}", list(map(plain, cells))) for i, cells in enumerate(features.T.tolist())]
    cells = data.cells.iloc[rows, :OWN_COLUMNS]
    # The user's numbers are shown as text, so that none of their digits is rounded away.
    texts = cells.astype("string").astype(object).where(cells.notna(), None)
    return [(plain(str(name)), list(map(plain, column.tolist()))) for name, column in texts.items()]


def _width(data: Dataset) -> int:
    if data.is_streamed:
        return 0
    return width(data.pool.X) if data.cells is None else data.cells.shape[1]


def _some(names: list[Any]) -> str:
    return ", ".join(map(str, names[:6])) + (", …" if len(names) > 6 else "")
