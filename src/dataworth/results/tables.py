"""A result's table and summary as CSV and JSON, and back."""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dataworth.arrays import Array
from dataworth.files import write_text

Columns = dict[str, Array]

FORMAT = 2  # the version of a run folder's layout

# A spreadsheet has nothing to run in these, whichever sign they start with.
_NUMBER = re.compile(r"[+-]([\d.,]+([eE][+-]?\d+)?)?")
_READERS: dict[str, Callable[[str], Any]] = {
    "NoneType": lambda _: None,
    "bool": lambda text: text == "True",
    "float": lambda text: float(text or "nan"),
    "int": int,
}


def as_columns(lines: Iterable[Sequence[Any]], names: Sequence[str]) -> Columns:
    """None is a gap among numbers."""
    cells = [[np.nan if cell is None else cell for cell in line] for line in lines]
    return {name: np.array([line[i] for line in cells]) for i, name in enumerate(names)}


def write_table(path: Path, columns: Mapping[str, Array]) -> None:
    rows = zip(*map(_cells, columns.values()), strict=True)
    lines = _Lines()
    csv.writer(lines).writerows([map(_cell, columns), *rows])
    write_text(path, "".join(lines))


class _Lines(list[str]):
    """Ends rows with LF. Told to do so itself, `csv` would leave a CR in a cell unquoted."""

    def write(self, line: str) -> None:
        self.append(line.removesuffix("\r\n") + "\n")


def types_of(columns: Mapping[str, Array]) -> dict[str, dict[str, Any]]:
    """What a CSV file forgets: each column's dtype, and the types of its full and empty cells."""
    types: dict[str, dict[str, Any]] = {}
    for name, column in columns.items():
        cells = _items(column if column.dtype == object else column[:1])
        kinds = [(_cell(cell) in (None, ""), type(cell).__name__) for cell in cells]
        usual = dict(reversed([kind for kind, _ in Counter(kinds).most_common()]))
        full, empty = usual.get(False, usual.get(True)), usual.get(True, usual.get(False))
        types[name] = {"dtype": column.dtype.str, "full": full, "empty": empty}
        if others := {row: kind for row, (gap, kind) in enumerate(kinds) if kind != usual[gap]}:
            types[name]["others"] = others
    return types


def read_table(path: Path, types: Mapping[str, Mapping[str, Any]]) -> dict[str, Array]:
    """The inverse of `write_table`, given what `types_of` said."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    with path.open(encoding="utf-8", newline="") as file:
        names, *rows = csv.reader(file)
    if list(map(_unguarded, names)) != list(types) or any(len(r) != len(names) for r in rows):
        raise ValueError(f"{path.name} no longer has the columns that it was saved with")
    columns = {}
    for place, (name, about) in enumerate(types.items()):
        others, cells = about.get("others", {}), []
        for number, row in enumerate(rows):
            kind = others.get(str(number)) or about["full" if row[place] else "empty"]
            cells.append(_READERS.get(kind, _unguarded)(row[place]))
        columns[name] = np.array(cells, np.dtype(about["dtype"]))
    return columns


def summary_text(summary: Mapping[str, Any]) -> str:
    return json.dumps(_plain({"format": FORMAT, **summary}), indent=2, ensure_ascii=False) + "\n"


def _cells(column: Array) -> Iterable[object]:
    plain = column.dtype.kind in "biu" or (column.dtype.kind == "f" and not np.isnan(column).any())
    return column.tolist() if plain else map(_cell, _items(column))


def _cell(value: object) -> object:
    """A gap for NaN, and an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if type(value).__name__ in ("NAType", "NaTType"):  # the gaps of pandas
        return None
    if isinstance(value, str) and _is_formula(value):
        return value if _NUMBER.fullmatch(value) else "'" + value
    return value


def _unguarded(text: str) -> str:
    return text.removeprefix("'") if _is_formula(text) else text


def _is_formula(text: str) -> bool:
    return text.lstrip("' \n").startswith(("=", "+", "-", "@", "\t", "\r"))


def _items(column: Array) -> list[Any]:
    """Python's own numbers and text, whose types have names that a reader knows."""
    if column.dtype.kind in "MS":
        return column.astype(str).tolist()
    cells = column.tolist()
    if column.dtype == object:
        return [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    return cells


def _plain(value: Any) -> Any:
    """Strict JSON, which has no NumPy types, NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
