"""Workbooks: which sheet holds the table, and its cells as text."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from dataworth.data.readers.tables.layout import Line, Table, find_table, key
from dataworth.data.readers.tables.limits import check_filled
from dataworth.data.readers.tables.options import Options
from dataworth.data.readers.tables.packed import ZIP, readable
from dataworth.errors import InputError, first_line, unknown

FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vif]')
TOO_SPARSE = "delete the cells that lie far from the table, or save the table as CSV"


def read_workbook(content: bytes, name: str, options: Options) -> Table:
    sheet = options.sheet
    _check_extent(content, name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if sheet is not None and str(sheet) not in titles:
            raise unknown(f"sheet of {name}: data.sheet", sheet, titles)
        merges = b"opendocument" not in content[:200]  # whose merged cells cannot be read
        wanted = titles if sheet is None else [str(sheet)]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=merges) for title in wanted]
    except CalamineError as error:
        fix = TOO_SPARSE if "limit" in str(error) else "save it again, without a password"
        raise InputError(f"{name} cannot be read ({first_line(error)}): {fix}.") from error
    tables = [s for s in sheets if s.height > 1 and s.width > 1]
    fits = [_fit(s, options.target) for s in tables]
    fitting = [s for s, fit in zip(tables, fits, strict=True) if fit == max(fits)]
    if not fitting:
        raise InputError(f"{name} has no sheet with a table in it: check that it was saved.")
    if len(fitting) > 1:
        raise InputError(
            f"{name} has a table on each of {', '.join(repr(s.name) for s in fitting)}: "
            "choose one with data.sheet=NAME."
        )
    table = find_table(_lines(fitting[0]), name, options, None)
    if len(titles) > 1:
        table.notes.insert(0, f"Read the sheet {fitting[0].name!r} of {name}.")
    return table


def _check_extent(content: bytes, name: str) -> None:
    """A sheet is loaded as one rectangle, so a single far cell can take gigabytes."""
    if not content.startswith(ZIP):
        return
    with readable(name), zipfile.ZipFile(io.BytesIO(content)) as archive:
        small = (m for m in archive.infolist() if "sheets/" in m.filename and m.file_size < 5e7)
        for cells in filter(None, (FILLED_CELL.findall(archive.read(m)) for m in small)):
            letters = max((column for column, _ in cells), key=lambda c: (len(c), c))
            width = sum((code - 64) * 26**i for i, code in enumerate(reversed(letters)))
            sheet = f"A sheet of {name}, which reaches to {(letters + cells[-1][1]).decode()},"
            check_filled(sheet, int(cells[-1][1]) * width, len(cells), TOO_SPARSE)


def _fit(sheet: CalamineSheet, target: object) -> tuple[bool, bool]:
    """Whether the target's name is in the first full row, and whether it is near the top at all.

    A sheet that lists what each column means has only the second.
    """
    rows = [row for _, row in islice(_lines(sheet), 50)]
    filled = [sum(map(bool, row)) for row in rows]
    named = [key(target) in map(key, row) and sum(map(bool, row)) > 1 for row in rows]
    first = next(i for i, count in enumerate(filled) if count >= 0.8 * max(filled))
    return named[first], any(named)


def _lines(sheet: CalamineSheet) -> Iterator[Line]:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards is stored once, and is meant for each of its rows.
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    margin = sheet.start[1] if sheet.start else 0
    for number, row in enumerate(rows, 1):
        yield number, [_text(cell) for cell in row[margin:]]


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        cell = int(cell)
    return str(cell).strip()
