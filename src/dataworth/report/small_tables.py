"""Tables of a few lines, as columns and as terminal text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dataworth.report.base import Columns


def as_columns(lines: Iterable[Sequence[Any]], names: Sequence[str]) -> Columns:
    """None is a gap among numbers."""
    cells = [[np.nan if cell is None else cell for cell in line] for line in lines]
    return {name: np.array([line[i] for line in cells]) for i, name in enumerate(names)}


def as_text(table: Columns) -> str:
    columns = []
    for name, column in table.items():
        cells = [name, *map(_cell, column.tolist())]
        align = str.rjust if column.dtype.kind in "iuf" else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join(("  " + "  ".join(line)).rstrip() for line in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "".join(c if c.isprintable() else " " for c in str(value))
