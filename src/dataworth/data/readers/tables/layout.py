"""Where the table stands among a file's rows: below titles, and above totals and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataworth.arrays import Bools, Ints
from dataworth.data.readers.tables.column import GAPS, flags
from dataworth.data.readers.tables.limits import check_size
from dataworth.data.readers.tables.options import Options
from dataworth.errors import InputError

Line = tuple[int, list[str]]  # a line's number, and its cells

HEAD, FOOT = 300, 20  # rows in which the header is looked for, and footnotes
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
SUBTOTAL = r"(?:(sub|grand|sous)[ -]?total|zwischensumme|小计|小計).*"
TOTAL = r"(?:totale?s?|summe|gesamt|合计|合計|итого) ?([(:].*)?"


@dataclass(eq=False)
class Table:
    name: str
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    separator: str | None = None  # None where numbers were stored as numbers
    typed: bool = False  # whether the format has types, and so its own way to mark a gap
    doubt: str = ""  # why a column's name may have been misread


def key(name: object) -> str:
    """What two spellings of a column's name have in common."""
    words = unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ")
    return " ".join(words.split())


def find_table(lines: Iterator[Line], name: str, options: Options, separator: str | None) -> Table:
    """The header's names over the rows of data, with a note for all that is skipped."""
    lines, target = (line for line in lines if any(map(str.strip, line[1]))), options.target
    head = list(islice(lines, HEAD))
    if not head:
        raise InputError(f"{name} is empty: check that the export finished.")
    rows, notes = [[cell.strip() for cell in row] for _, row in head], []
    start, headed = _start(rows, target, options.header)
    if start:
        notes.append(f"Skipped what stands above line {head[start][0]} of {name}.")
    if headed:
        names, start = rows[start], start + 1
        if _holds_units(rows[start:], _place(names, target)):
            notes.append(f"Skipped line {head[start][0]} of {name} as a row of units.")
            start += 1
        if separator in ("space", "tab") and {*map(_extent, rows[start:])} == {len(names) + 1}:
            names = ["", *names]  # R writes a name before each row, and nothing above those
    else:
        notes.append(f"{name} has no header, so its columns are numbered from 0.")
        width = Counter(map(len, rows[start:])).most_common(1)[0][0]
        names = list(map(str, range(max(_extent(r) for r in rows[start:] if len(r) == width))))
    if start == len(rows):
        raise InputError(f"{name} has a header but no rows: check that the export finished.")
    cells, numbers, lengths = _grid(chain(head[start:], lines), len(names), name)
    cells = _data_rows(cells, numbers, lengths, names, _place(names, target), name, notes)
    kept = [i for i in cells if names[i] or (cells[i] != "").any()]
    return Table(name, cells[kept].set_axis([names[i] for i in kept], axis=1), notes, separator)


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


def _holds_units(rows: list[list[str]], label: int) -> bool:
    """Whether the first row has no label, and words over the columns of numbers."""
    if len(rows) < 3 or not 0 <= label < len(rows[0]) or any(map(NUMBER.fullmatch, rows[0])):
        return False
    if rows[0][label] and any(rows[0][label] in row[label : label + 1] for row in rows[1:]):
        return False
    columns = zip(*rows[:3], strict=False)
    return any(
        top.lower() not in GAPS and all(map(NUMBER.fullmatch, rest)) for top, *rest in columns
    )


def _grid(lines: Iterator[Line], width: int, name: str) -> tuple[pd.DataFrame, Ints, Ints]:
    """The trimmed cells, padded or cut to `width`, and each line's number and own length."""
    chunks, numbers, lengths = [], list[int](), list[int]()
    while chunk := list(islice(lines, 500)):  # few cells are Python strings at a time
        numbers += [number for number, _ in chunk]
        lengths += [len(r) if len(r) <= width else max(width, _extent(r)) for _, r in chunk]
        check_size(name, len(numbers), width)
        rows = [r if len(r) == width else (r + [""] * width)[:width] for _, r in chunk]
        chunks.append(pa.array(rows, pa.list_(pa.large_string())).flatten())
    flat = pc.utf8_trim_whitespace(pa.concat_arrays(chunks))
    columns = (flat.take(np.arange(i, len(flat), width)) for i in range(width))
    cells = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowStringArray, columns))), copy=False)
    return cells, np.array(numbers), np.array(lengths)


def _data_rows(
    cells: pd.DataFrame,
    numbers: Ints,
    lengths: Ints,
    names: list[str],
    label: int,
    name: str,
    notes: list[str],
) -> pd.DataFrame:
    """Skips what is no data. A few uneven lines lose their labels, and more stop the run."""
    named, labels = _extent(names), cells.iloc[:, label]
    hashed = flags(cells[0].str.match(r"#(\s|#|$)")) | (
        flags(cells[0].str.startswith("#")) & (lengths == 1)
    )
    repeated = flags(cells[0] == names[0]) & flags(labels == names[label])
    repeated[repeated] = (cells[repeated] == names).all(axis=1) if repeated.any() else False
    reasons = {"comments": hashed & (lengths < named), "repeated headers": repeated}
    reasons["totals or footnotes"] = _totals(cells, lengths, named, label)
    kept = np.ones(len(cells), bool)
    for reason, rows in reasons.items():
        if len(skipped := numbers[rows & kept]):
            notes.append(
                f"Lines of {name} skipped as {reason}: {len(skipped):,}, from line {skipped[0]}."
            )
        kept &= ~rows
    if (uneven := kept & ((lengths < named) | (lengths > len(names)))).any():
        cause = f"Line {numbers[uneven][0]} of {name} has {lengths[uneven][0]} cells, not {named}"
        if (count := uneven.sum()) > max(2, 0.01 * len(cells)):
            raise InputError(
                f"{cause}, and {count - 1:,} more lines are uneven too: add the missing "
                "cells, quote those that hold a separator, or set data.separator."
            )
        notes.append(f"{cause}, so it counts as having no label. Uneven lines: {count:,}.")
        cells[labels.name] = labels.mask(uneven, "")
    return cells if kept.all() else cells[kept].reset_index(drop=True)


def _totals(cells: pd.DataFrame, lengths: Ints, named: int, label: int) -> Bools:
    """Totals anywhere, and averages and footnotes at the end. A row of data shares its label."""
    words = cells[0].mask(cells[0] == "", cells.get(1, "")).str.lower()
    labels, total = cells.iloc[:, label], np.zeros(len(cells), bool)
    shared = flags(labels != "") & labels.duplicated(keep=False).to_numpy()
    # "Total Recall" and "Total" may be names, but then their rows are full or their names recur.
    if (likely := flags(words.str.fullmatch(f"{TOTAL}|totals? .*|.* total")) & ~shared).any():
        once = flags(words[likely].str.fullmatch(TOTAL) & ~words[likely].duplicated(keep=False))
        total[likely] = once | flags((cells[likely].iloc[:, :named] == "").any(axis=1))
    total |= flags(words.str.fullmatch(SUBTOTAL)) & ~(shared & (label == 0))
    for i in range(len(cells) - 1, max(len(cells) - FOOT, 0), -1):
        word, row = words.iloc[i], cells.iloc[i].tolist()
        alone = _extent(row) == 1 and (lengths[i] < named or (named > 2 and " " in word))
        summary = alone or word.rstrip(":") in ("sum", "average", "mean")
        total[i] |= summary and not shared[i] and (words == word).sum() == 1
        if not total[i]:
            break
    return total


def _place(names: list[str], target: object) -> int:
    """The target's position in a row of names, or -1."""
    keys = list(map(key, names))
    if key(target) in keys:
        return keys.index(key(target))
    return target % len(names) if isinstance(target, int) else -1


def _extent(row: list[str]) -> int:
    """A row's length without its empty end."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)
