"""From text to rows of cells: which separator, and which quoting."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from dataworth.data.tables.layout import Line, key
from dataworth.errors import InputError

# In order of preference: a comma or a space may be part of a value, and a tab hardly ever is.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
SAMPLE = 300  # rows that the separator is judged on


def separator_of(text: str, target: object) -> str:
    """The separator that sets the target's name apart and gives rows of one length."""

    def merit(name: str) -> tuple[bool, ...]:
        rows = [row for row in islice(_reader(text[:5_000_000], name), SAMPLE) if any(row)]
        width, agreeing = Counter(map(len, rows or [[]])).most_common(1)[0]
        wide = [row for row in rows if len(row) >= max(2, width - 1)]
        named = isinstance(target, str) and any(key(target) in map(key, row) for row in wide[:50])
        # Words in a sentence are not columns.
        regular = agreeing >= (0.9 if name == "space" else 0.6) * len(rows)
        return named and (regular or name != "space"), width > 1 and regular, width > 1

    return max(SEPARATORS, key=merit)


def lines_of(text: str, separator: str, name: str) -> Iterator[Line]:
    reader = _reader(text, separator, **(_quoting(text, separator, name) if '"' in text else {}))
    for row in reader:
        yield reader.line_num, list(map(str.strip, row))


def _reader(text: str, separator: str, **quoting: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    if separator == "space":
        text = text.replace("\t", " ")
    # A StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    return csv.reader(lines, delimiter=SEPARATORS[separator], skipinitialspace=True, **quoting)


def _quoting(text: str, separator: str, name: str) -> dict[str, Any]:
    """A quote that is only part of a sentence must never swallow the rows after it."""
    standard: dict[str, Any] = {"strict": True}
    joined, broken = _trial(text, separator, standard)
    if not joined and not broken:
        return standard
    escaped: dict[str, Any] = {"strict": True, "escapechar": "\\"}
    if broken and '\\"' in text and not _trial(text, separator, escaped)[1]:
        return escaped
    if broken and not _trial(text, separator, {})[0]:
        return {}  # the stray quotes all close on their own lines
    bare: dict[str, Any] = {"quoting": csv.QUOTE_NONE}
    # If every line is a whole row by itself, no cell spans lines.
    if len({len(row) for row in _reader(text, separator, **bare) if any(row)}) == 1:
        return bare
    if broken:
        raise InputError(
            f"{name} has a quote near line {broken} that is never closed, or text after a closing "
            'quote: put the whole cell in quotes, and double each quote inside it ("").'
        )
    return standard


def _trial(text: str, separator: str, quoting: dict[str, Any]) -> tuple[bool, int]:
    """Whether some cell spans lines, and the first line of the row that fails, or 0."""
    reader, rows, done = _reader(text, separator, **quoting), 0, 0
    try:
        for _ in reader:
            rows, done = rows + 1, reader.line_num
    except csv.Error:
        return True, done + 1
    return rows < done, 0
