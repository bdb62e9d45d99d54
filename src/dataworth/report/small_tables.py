"""Tables of a few lines, as terminal text."""

from dataworth.results.tables import Columns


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
