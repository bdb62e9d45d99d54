"""A changes file that a person has reviewed, in whatever form their spreadsheet saved it."""

import math
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from dataworth.arrays import Array, Ints
from dataworth.cleaning.change import Change
from dataworth.data.dataset import Dataset
from dataworth.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

NEEDED = ("id", "action", "label", "new_label", "accept")
ACCEPTED = {"yes", "y", "true", "1", "1.0", "x", "ok", "accept", "accepted"}
ACCEPTED |= {"wahr", "vrai", "verdadero"}  # as spreadsheets in other languages save a tick
REJECTED = {"", "no", "n", "false", "0", "0.0", "reject", "rejected", "falsch", "faux", "falso"}
ROUNDING = 5e-3  # of a numeric target's spread: a spreadsheet saves the digits that it shows


def accepted(table: "pd.DataFrame", data: Dataset, setting: str) -> Change:
    """The accepted lines, as a change to the pool. Rows that the table leaves out stay."""
    columns = _columns(table, setting)
    rows, change = _rows(columns, data, setting), Change.none(data.pool.y)
    answers, actions = (np.char.lower(columns[name]) for name in ("accept", "action"))
    for name, cells, known, fix in (
        ("accept", answers, ACCEPTED | REJECTED, "yes or no"),
        ("action", actions, {"", "keep", "drop", "relabel"}, "keep, drop or relabel"),
    ):
        for line in np.flatnonzero(~np.isin(cells, list(known))):
            raise InputError(
                f"{setting} has {name}={columns[name][line]} for id {columns['id'][line]}: "
                f"write {fix}."
            )
    taken = np.isin(answers, list(ACCEPTED)) & (rows >= 0)
    reasons = np.where(columns["reason"] == "", "accepted in review", columns["reason"])
    dropped, relabelled = taken & (actions == "drop"), taken & (actions == "relabel")
    y = _labels(columns["new_label"][relabelled], data)
    for line in np.flatnonzero(relabelled)[np.isnan(y)]:
        raise InputError(
            f"{setting} has new_label={columns['new_label'][line]} for id {columns['id'][line]}: "
            f"write {'one of the labels of ' + data.name if data.n_classes else 'a number'}."
        )
    change = change.dropping(rows[dropped], reasons[dropped].tolist())
    change = change.relabelling(rows[relabelled], y, reasons[relabelled].tolist())
    if len(np.unique(change.y[change.keep])) < 1 + data.has_labels:
        raise InputError(f"{setting} leaves no two different labels: accept fewer changes.")
    return change


def _columns(table: "pd.DataFrame", setting: str) -> dict[str, Array]:
    """As text, without the lines that name no row."""
    from dataworth.data.readers.tables.layout import key

    cells = {key(name).replace(" ", "_"): column for name, column in table.items()}
    for name in NEEDED:
        if name not in cells:
            raise InputError(
                f"{setting} has no column {name}: give the columns of changes.csv, and a column "
                "accept that says yes or no."
            )
    texts = {
        name: np.char.strip(column.astype("string").fillna("").to_numpy(str))
        for name, column in cells.items()
    }
    texts.setdefault("reason", np.full(len(table), ""))
    return {name: column[texts["id"] != ""] for name, column in texts.items()}


def _rows(columns: dict[str, Array], data: Dataset, setting: str) -> Ints:
    """Each line's place in the pool, or -1 for a row without a label."""
    ids, fix = columns["id"], "give the data and the data.id that it was made from"
    places = _matched(ids, data.listed_ids)
    for name in ids[places < 0]:
        raise InputError(f"{setting} is for other data, as {data.name} has no id {name}: {fix}.")
    for place in np.flatnonzero(np.bincount(places) > 1):
        raise InputError(f"{setting} has id {data.listed_ids[place]} twice: keep one line.")
    rows = data.listed(np.arange(len(data.pool)), -1).astype(np.int64)[places]
    if not data.has_labels:
        return rows
    slack = 0 if data.n_classes else ROUNDING * data.pool.y.std()
    agrees = abs(_labels(columns["label"], data) - data.pool.y[rows]) <= slack
    for line in np.flatnonzero(np.where(rows >= 0, ~agrees, columns["label"] != "")):
        raise InputError(
            f"{setting} is for other data, as id {ids[line]} does not have the label "
            f"{columns['label'][line]} in {data.name}: {fix}."
        )
    return rows


def _labels(cells: Array, data: Dataset) -> Array:
    """Class numbers or numbers, and NaN for a cell that is neither."""
    if data.classes is None:
        return np.array([x if isinstance(x := _loosely(c), float) else np.nan for c in cells])
    places = _matched(cells, data.classes)
    return np.where(places < 0, np.nan, places)


def _matched(cells: Iterable[str], known: Array) -> Ints:
    """Each cell's place among `known`, or -1. A respelling counts if it fits only one."""
    texts = [text.strip() for text in known.astype(str).tolist()]
    exact, loose = {text: place for place, text in enumerate(texts)}, dict[Hashable, int]()
    for place, text in enumerate(texts):
        loose[_loosely(text)] = -1 if _loosely(text) in loose else place
    return np.array([exact.get(cell, loose.get(_loosely(cell), -1)) for cell in cells], np.int64)


def _loosely(cell: str) -> Hashable:
    """What survives a spreadsheet, which reads 007 as 7, True as TRUE and 1.5 as 1,5."""
    text = cell.lstrip("'")
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace(",", "."))) and abs(number) < 1e15:
            return number
    return text.casefold()
