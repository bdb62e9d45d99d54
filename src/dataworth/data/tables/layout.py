"""Where the table stands among a file's rows: below titles, and above totals and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import pandas as pd
import pyarrow as pa

from dataworth.data.tables.column import GAPS
from dataworth.data.tables.limits import check_size
from dataworth.errors import InputError

Line = tuple[int, list[str]]  # a line's number, and its cells without surrounding spaces

HEAD = 300  # rows in which the header is looked for
FOOT = 20  # rows in which totals and footnotes are
CHUNK = 1_000_000  # cells held as Python strings at a time
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
TOTAL = re.compile(r"(grand )?totale?s?|sum|summe|gesamt|average|mean|合计|合計|итого")


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    separator: str | None = None  # None where numbers were stored as numbers
    doubt: str = ""  # why a column's name may have been misread


def key(name: object) -> str:
    """What two spellings of a column's name have in common."""
    words = unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ")
    return " ".join(words.split())


def laid_out(
    lines: Iterator[Line], name: str, target: object, header: bool | None, separator: str | None
) -> Table:
    lines = (line for line in lines if any(line[1]))
    head = list(islice(lines, HEAD))
    if not head:
        raise InputError(f"{name} is empty: check that the export finished.")
    rows, notes = [row for _, row in head], []
    width = Counter(map(len, rows)).most_common(1)[0][0]
    start, headed = _start(rows, target, header)
    if start:
        notes.append(f"Skipped what stands above line {head[start][0]} of {name}.")
    if headed:
        names, start = rows[start], start + 1
        if _holds_units(rows[start:], names, target):
            notes.append(f"Skipped line {head[start][0]} of {name} as a row of units.")
            start += 1
        if separator in ("space", "tab") and _has_row_names(rows[start:], names):
            names = ["", *names]
    else:
        notes.append(f"{name} has no header, so its columns are numbered from 0.")
        used = max(_extent(row) for row in rows[start:] if len(row) == width)
        names = list(map(str, range(used)))
    check_size(name, 0, len(names))
    body = _without_footer(chain(head[start:], lines), rows[start:], names, name, target, notes)
    cells = _frame(_fitted(body, names, name, target, notes), names, name)
    return Table(name, cells, notes, separator)


def _start(rows: list[list[str]], target: object, header: bool | None) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    full = [i for i, count in enumerate(filled) if count >= min(usual, max(2, 0.6 * usual))]
    if header is False:
        return full[0], False
    if isinstance(target, str):
        for i in full[:50]:
            # A label such as "Yes" recurs below itself, or stands in a row of data.
            place = _place(rows[i], target)
            below = (row for row in rows[i + 1 :] if row != rows[i] and place < len(row))
            named = place >= 0 and all(key(row[place]) != key(target) for row in below)
            if named and (i == full[0] or not _holds_data(rows[i], rows, target)):
                return i, True
    return full[0], bool(header) or not _holds_data(rows[full[0]], rows[full[0] + 1 :], target)


def _holds_data(first: list[str], rows: list[list[str]], target: object) -> bool:
    """Whether the first row looks like the rows below it, rather than like their names."""
    cells = [cell for cell in first if cell]
    if cells[:3] == ["0", "1", "2"] and cells == list(map(str, range(len(cells)))):
        return False  # as pandas names the columns of an array
    below = [{row[i] for row in rows if i < len(row) and row != first} for i in range(len(first))]
    recurs = [bool(cell) and cell in seen for cell, seen in zip(first, below, strict=True)]
    if isinstance(target, int) and -len(first) <= target < len(first) and recurs[target]:
        return True
    numeric = [bool(NUMBER.fullmatch(cell)) for cell in first]
    return sum(a or b for a, b in zip(recurs, numeric, strict=True)) >= len(cells) / 2


def _holds_units(rows: list[list[str]], names: list[str], target: object) -> bool:
    """Whether the first row has no label, and words over every column of numbers."""
    place = _place(names, target)
    if len(rows) < 3 or place < 0 or any(len(row) <= place for row in rows[:3]):
        return False
    if any(map(NUMBER.fullmatch, rows[0])):
        return False
    label = rows[0][place]
    if label and any(label in row[place : place + 1] for row in rows[1:]):
        return False
    columns = zip(*rows[:3], strict=False)
    return any(
        top.lower() not in GAPS and all(map(NUMBER.fullmatch, rest)) for top, *rest in columns
    )


def _has_row_names(rows: list[list[str]], names: list[str]) -> bool:
    """R writes a name before each row, and nothing above those names."""
    longer = all(_extent(row) == len(names) + 1 for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows) > 0


def _without_footer(
    lines: Iterator[Line],
    sample: list[list[str]],
    names: list[str],
    name: str,
    target: object,
    notes: list[str],
) -> Iterator[Line]:
    tail: list[Line] = []
    while chunk := list(islice(lines, HEAD)):
        tail += chunk
        yield from tail[:-FOOT]
        tail = tail[-FOOT:]
    rows, label, end = [*sample, *(row for _, row in tail)], _place(names, target), len(tail)
    while end > 1 and _is_footer(tail[end - 1][1], rows, _extent(names), label):
        end -= 1
    if end < len(tail):
        notes.append(f"Skipped {name} from line {tail[end][0]} on, as totals or a footnote.")
    yield from tail[:end]


def _is_footer(row: list[str], rows: list[list[str]], width: int, label: int) -> bool:
    first, word = next((i, cell) for i, cell in enumerate(row) if cell)
    for place in (first, label):  # a row of data shares its label, or its first cell, with others
        cell = row[place : place + 1]
        if any(cell) and any(
            other is not row and other[place : place + 1] == cell for other in rows
        ):
            return False
    alone = _extent(row) == 1 and (len(row) < width or (width > 2 and " " in word))
    return alone or (first < 2 and bool(TOTAL.fullmatch(key(word).rstrip(":"))))


def _fitted(
    lines: Iterator[Line], names: list[str], name: str, target: object, notes: list[str]
) -> Iterator[list[str]]:
    """Rows as long as the header. Any other may have its cells in the wrong columns.

    A few such rows lose their labels, and so are listed but not used. More mean a wrong reading.
    """
    width, named, label = len(names), _extent(names), _place(names, target)
    ragged: list[tuple[int, int]] = []
    count = 0
    for number, row in lines:
        if len(row) != width:
            if row[0].startswith("#") and len(row) < named:
                continue
            fits, cells = len(row) >= named and _extent(row) <= width, len(row)
            row = (row + [""] * width)[:width]
            if not fits:
                ragged.append((number, cells))
                row[label] = ""
        if row != names:  # files joined end to end repeat their header
            count += 1
            yield row
    if ragged:
        cause = f"Line {ragged[0][0]} of {name} has {ragged[0][1]} cells, not {named}"
        if len(ragged) > max(2, 0.01 * count):
            raise InputError(
                f"{cause}, and {len(ragged) - 1:,} more lines are uneven too: add the missing "
                "cells, quote those that hold a separator, or set data.separator."
            )
        more = f" So do {len(ragged) - 1:,} more uneven lines." if len(ragged) > 1 else ""
        notes.append(f"{cause}, so it counts as having no label.{more}")


def _frame(rows: Iterator[list[str]], names: list[str], name: str) -> pd.DataFrame:
    pieces: list[list[pa.Array]] = []
    count = 0
    while chunk := list(islice(rows, max(500, CHUNK // len(names)))):
        count += len(chunk)
        check_size(name, count, len(names))
        pieces.append([pa.array(column, pa.large_string()) for column in zip(*chunk, strict=True)])
    if not pieces:
        raise InputError(f"{name} has a header but no rows: check that the export finished.")
    columns = [pd.arrays.ArrowStringArray(pa.chunked_array(c)) for c in zip(*pieces, strict=True)]
    kept = {i: c for i, c in enumerate(columns) if names[i] or (c != "").any()}
    return pd.DataFrame(kept, copy=False).set_axis([names[i] for i in kept], axis=1)


def _place(names: list[str], target: object) -> int:
    """The target's position in a row of names, or -1."""
    keys = list(map(key, names))
    if key(target) in keys:
        return keys.index(key(target))
    return target % len(names) if isinstance(target, int) else -1


def _extent(row: list[str]) -> int:
    """A row's length without its empty end."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)
