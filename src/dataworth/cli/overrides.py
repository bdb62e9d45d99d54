"""Between settings as a person types them and Hydra's grammar, so that text stays text.

Quotes are optional, and needed only where a comma or a colon would split a name. What Hydra cannot
carry even in quotes (`${`, `???` and most keys of a mapping) passes through it in hexadecimal.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from dataworth.jobs.record import Record, flattened, key_of

# By how a setting's name ends. A column or a sheet may also be given by its position.
PATHS = ("path", "dir", "resume", "subset", "_file", ".valuer", "selector.values")
NAMES = (
    "data.separator",
    *(f"logger.{k}" for k in ("project", "entity", "name", "group", "notes")),
)
COLUMNS = tuple(
    f"data.{name}"
    for name in ("target", "id", "group", "weight", "entity", "time", "sheet", "positive")
)
COLLECTIONS = ("data.drop", "data.kinds")  # of columns

_HEX = re.compile(r"%%((?:[0-9a-f]{2})*)")
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|'[^']*'|"[^"]*\"""", re.S)
_WORD = re.compile(r"(?!(?:null|true|false|inf|nan)$)[^\W\d]\w*", re.I)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def read_record(folder: Path) -> Record:
    """A run's record, with its overrides as they would be typed."""
    record = Record.read(folder)
    if record.overrides_in_hydra_grammar:
        values, record.overrides_in_hydra_grammar = dict(flattened(record.config)), False
        record.overrides = [
            typed(word.partition("=")[0], values[key_of(word)])
            if "${" in word and key_of(word) in values
            else as_typed(word)
            for word in record.overrides or ()
        ]
    return record


def for_hydra(word: str, sweep: bool = False) -> str:
    """A typed `key=value` in Hydra's grammar. Hydra's own keys keep their `${...}`."""
    prefix, equals, text = word.partition("=")
    if not equals or prefix.startswith("-"):
        return word
    if prefix.startswith("data.cv."):  # no config can list the options of every splitter
        return for_hydra(f"++{word}", sweep)
    key, parsed = key_of(word), _parsed(word)
    if key.startswith(("hydra.", "hydra/")):
        as_is = text == "null" or (parsed and not key.endswith(("dir", "folder")))
        return word if as_is else f"{prefix}={quoted(unquoted(text))}"
    is_text = key.endswith(PATHS + NAMES + COLUMNS + COLLECTIONS)
    swept = sweep and parsed and parsed.is_sweep_override() and re.fullmatch(r"\w+\(.*\)", text)
    if parsed and (swept or not is_text) and not re.search(r"\$\{|\?\?\?|%%", text):
        return word
    if not sweep or (key.endswith(PATHS) and os.path.exists(os.path.expanduser(text))):
        return f"{prefix}={_value(text, key)}"
    # A person writes a space after a comma in a name, and none between the values of a sweep.
    values = _split(text, ",(?! )" if is_text else ",")
    return f"{prefix}={','.join(_value(value, key) for value in values)}"


def as_typed(word: str) -> str:
    """The inverse of `for_hydra`, for the settings of one job."""
    parsed = _parsed(word) if re.search(r"""['"\\]|%%""", word) else None
    if parsed is None or parsed.is_sweep_override():
        return word
    return typed(word.partition("=")[0], decoded(parsed.value()))


def typed(key: str, value: object) -> str:
    """What to type to give `key` this value, with no quotes if none are needed."""
    bare = _parsed(for_hydra(f"{key}={value}")) if isinstance(value, str) else None
    if bare and not bare.is_sweep_override() and decoded(bare.value()) == value:
        return f"{key}={value}"
    return f"{key}={_written(value)}"


def decoded(value: Any, escape: bool = False) -> Any:
    """Plain data from Hydra, with the text restored that `for_hydra` hid from it.

    `escape` is for data that OmegaConf will read again.
    """
    if isinstance(value, Mapping):
        return {decoded(key): decoded(item, escape) for key, item in value.items()}
    if isinstance(value, list):
        return [decoded(item, escape) for item in value]
    if not (match := _HEX.fullmatch(value) if isinstance(value, str) else None):
        return value
    text = bytes.fromhex(match[1]).decode(errors="surrogateescape")
    return escaped(text) if escape else text


def escaped(text: str) -> str:
    """So that OmegaConf takes its `${` as text."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def unquoted(text: str) -> str:
    """As in Hydra, a backslash is an escape only in front of a quote."""
    if not _QUOTED.fullmatch(text):
        return text
    parsed = _parsed(f"key={text}")
    return str(parsed.value()) if parsed else text[1:-1]


def _value(text: str, key: str) -> str:
    if key.endswith(PATHS + NAMES):
        return text if text == "null" else _text(text)
    if key.endswith("data.entity") and text.lower() == "false":
        return text
    if text == "null" or key.endswith(COLUMNS):
        return text if text == "null" else _column(text)
    columns = key.endswith(COLLECTIONS)
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return _column(text) if columns else _primitive(text)
    items = [item.strip() for item in _split(text[1:-1], ",") if item.strip()]
    if text[0] == "[":
        return f"[{','.join(_column(item) if columns else _value(item, key) for item in items)}]"
    pairs = [_split(item, ":") for item in items]
    if any(len(pair) < 2 for pair in pairs):
        return _text(text)
    # A column's name may hold a colon, and a kind cannot.
    cut = -1 if columns else 1
    entries = (
        f"{_key(':'.join(pair[:cut]).strip())}:{_value(':'.join(pair[cut:]).strip(), key)}"
        for pair in pairs
    )
    return f"{{{','.join(entries)}}}"


def _primitive(text: str) -> str:
    """A number or a truth value as Hydra reads it, and all else as text."""
    parsed = _parsed(f"key={text}")
    is_number = (
        parsed and not parsed.is_sweep_override() and isinstance(parsed.value(), int | float)
    )
    return text if is_number else _text(text)


def _column(text: str) -> str:
    return text if _INTEGER.fullmatch(text) else _text(text)


def _text(text: str) -> str:
    text = unquoted(text)
    return _hex(text) if "${" in text or text == "???" or _HEX.fullmatch(text) else quoted(text)


def _key(text: str) -> str:
    plain = _INTEGER.fullmatch(text) or (text.isascii() and _WORD.fullmatch(text))
    return text if plain else _hex(unquoted(text))


def _hex(text: str) -> str:
    return "%%" + text.encode(errors="surrogateescape").hex()


def _written(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{_written(k)}:{_written(item)}' for k, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_written, value))}]"
    if isinstance(value, str):
        return value if _WORD.fullmatch(value) else quoted(value)
    return "null" if value is None else str(value)


def _split(text: str, separator: str) -> list[str]:
    """At each match of `separator` outside quotes and paired brackets."""
    cuts: list[int] = []
    opened: list[tuple[str, int]] = []  # each open bracket's closer, and the cuts before it
    place, at_start, pattern = 0, True, re.compile(separator)
    while place < len(text):
        character = text[place]
        if at_start and (match := _QUOTED.match(text, place)):  # elsewhere it is an apostrophe
            place, at_start = match.end(), False
            continue
        if character in _CLOSERS:
            opened.append((_CLOSERS[character], len(cuts)))
        elif any(closer == character for closer, _ in opened):
            while (last := opened.pop())[0] != character:
                pass
            del cuts[last[1] :]
        elif pattern.match(text, place):
            cuts.append(place)
        place, at_start = place + 1, character in ",:[{" or (at_start and character == " ")
    return [text[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _parsed(word: str) -> Override | None:
    try:
        return OverridesParser.create().parse_override(word)
    except HydraException:
        return None
