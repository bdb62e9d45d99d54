"""`data=chat`: JSON lines of messages, or of prompts and responses."""

import codecs
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dataworth.arrays import Array
from dataworth.data.conversations import Conversation, as_cells, as_rows, messages_of
from dataworth.data.dataset import Dataset
from dataworth.errors import InputError
from dataworth.files import existing_file

FORMS = 'give "messages", or "prompt" and "response", as one JSON object on each line'


def chat(
    path: str | Path | None,
    valid_path: str | Path | None,
    test_path: str | Path | None,
    id: str | None,
    group: str | None,
    flip: float,
) -> Dataset:
    if path is None:
        raise InputError("data=chat needs a file: add data.path=FILE.jsonl.")
    if flip:
        raise InputError("data.flip is for labels, which conversations lack: leave it out.")
    pool = read_conversations("data.path", path, id, group, strict=True)
    valid, test = (
        None if file is None else as_rows(read_conversations(setting, file, id))
        for setting, file in (("data.valid_path", valid_path), ("data.test_path", test_path))
    )
    note = f"{len(pool):,} conversations were read. The loss is on their responses alone."
    data = Dataset(as_rows(pool), valid, test, None, ids_of(pool), Path(path).name, notes=[note])
    groups = np.array([item.group for item in pool], object) if group else None
    return replace(data, cells=as_cells(pool)).with_groups(groups)


def ids_of(items: Sequence[Conversation]) -> Array:
    ids = [item.id for item in items]
    return np.array(ids) if all(type(x) is int for x in ids) else np.array([*map(str, ids)], object)


def read_conversations(
    setting: str, source: Any, id: str | None = None, group: str | None = None, strict: bool = False
) -> list[Conversation]:
    """From a file, or from a list of dicts. If `strict`, each line must have an `id` of its own."""
    name, lines = _lines(setting, source)
    items, numbers = list[Conversation](), dict[str, int]()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"Line {number} of {name}"
        try:
            messages = messages_of(record := json.loads(line.decode()))
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"{where} is not JSON in UTF-8: {FORMS}.") from error
        except ValueError as error:
            raise InputError(f"{where} {error}: {FORMS}.") from error
        key = record.get(id)
        if strict and id and key is None:
            raise InputError(f"{where} has no {id!r}: give each line one, or leave out data.id.")
        if strict and id and (first := numbers.setdefault(str(key), number)) != number:
            raise InputError(f"{where} repeats the {id!r} of line {first}: give each its own.")
        key = len(items) if key is None else key if type(key) is int else str(key)
        origin = None if record.get(group) is None else str(record[group])
        items.append(Conversation(messages, line, key, origin))
    if not items:
        raise InputError(f"{name} is empty: {FORMS}.")
    if group and all(item.group is None for item in items):
        raise InputError(f"No line of {name} has {group!r}: name one of its keys as data.group.")
    return items


def _lines(setting: str, source: Any) -> tuple[str, Iterable[bytes]]:
    from dataworth.data.readers.tables.packed import read_all

    if not isinstance(source, str | Path):
        records = source if isinstance(source, list | tuple) else [source]
        return "the queries", (json.dumps(record, default=str).encode() for record in records)
    path = existing_file(setting, str(source))
    return path.name, read_all(path).removeprefix(codecs.BOM_UTF8).split(b"\n")
