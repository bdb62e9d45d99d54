"""From bytes to rows of cells: which encoding, which separator, and which quoting."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import chardet

from dataworth.data.readers.tables.layout import Line, key
from dataworth.data.readers.tables.options import Options
from dataworth.errors import InputError, first_line

UNICODE = ("utf", "ascii")
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp932", "cp949", "cp950", "gb18030", *(f"cp125{page}" for page in range(9))),
]
# On a few names or a lone "£", chardet's scores are chance, so how common a page is counts too.
PRIOR = {"Windows-1252": 0.01, "Windows-1257": -0.01}
# In order of preference: a comma or a space may be part of a value, and a tab hardly ever is.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


def decode(content: bytes, name: str, encoding: str | None, whole: bool = True) -> tuple[str, str]:
    """The text and its encoding. Unless it is `whole`, the content may end inside a letter."""
    encoding = encoding or _detect_encoding(content, name)
    try:
        text = content.decode(encoding, "strict" if whole else "ignore")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{name} cannot be read as {encoding} ({first_line(error)}): set data.encoding to "
            "the one that it was saved in."
        ) from error
    return text.removeprefix("\ufeff"), encoding


def _detect_encoding(content: bytes, name: str) -> str:
    choices: dict[str, Any] = {"include_encodings": ENCODINGS, "max_bytes": len(content) or 1}
    encoding = chardet.detect(content, no_match_encoding=None, **choices)["encoding"]
    if encoding is None:
        raise InputError(
            f"{name} is not a table in a known format or encoding: save it as CSV in UTF-8, "
            "or give its encoding, as in data.encoding=cp1250."
        )
    if encoding.lower().startswith(UNICODE):
        return encoding.lower()
    # Among digits and plain words, the few letters that tell code pages apart count for nothing.
    words = (word for word in re.split(rb"[\s,;]", content[:20_000_000]) if not word.isascii())
    guesses = chardet.detect_all(b" ".join(dict.fromkeys(words)), ignore_threshold=True, **choices)
    odds = {str(g["encoding"]): g["confidence"] for g in guesses}
    best = max(odds, key=lambda page: odds[page] + PRIOR.get(page, 0))
    return encoding if best in ("None", "ascii", "utf-8") else best


def find_separator(sample: str, options: Options) -> tuple[str, int]:
    """The separator that sets the target's name apart and gives even rows, and their width."""
    merits, widths, target = {}, {}, options.target
    for name in [options.separator] if options.separator else SEPARATORS:
        rows = [row for row in islice(_reader(sample, name), 300) if any(row)]
        width, agreeing = Counter(map(len, rows or [[]])).most_common(1)[0]
        wide = [row for row in rows if len(row) >= max(2, width - 1)]
        named = isinstance(target, str) and any(key(target) in map(key, row) for row in wide[:50])
        even = agreeing >= (0.9 if name == "space" else 0.6) * len(rows)  # words are no columns
        merits[name] = (named and (even or name != "space"), width > 1 and even, width > 1)
        widths[name] = width
    best = max(merits, key=merits.__getitem__)
    return best, widths[best]


def split(text: str, separator: str, name: str) -> Iterator[Line]:
    reader = _reader(text, separator, **(_quoting(text, separator, name) if '"' in text else {}))
    return ((reader.line_num, row) for row in reader)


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
