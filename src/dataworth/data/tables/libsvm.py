"""LIBSVM files: a label and `index:value` pairs on each line."""

import io
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dataworth.data.dataset import Dataset, Task, assemble
from dataworth.data.sparse import held
from dataworth.data.tables.files import readable
from dataworth.errors import InputError

BOM = b"\xef\xbb\xbf"
LINE = re.compile(rb"\s*[+-]?[\d.]+(e[+-]?\d+)?(\s+qid:\d+)?(\s+\d+:[\w.+-]+)*\s*(#.*)?", re.I)


def is_libsvm(content: bytes) -> bool:
    lines = _rows(b"\n".join(content.removeprefix(BOM).split(b"\n", 20)[:20]))
    return all(map(LINE.fullmatch, lines)) and any(b":" in line for line in lines)


def from_libsvm(contents: Mapping[str, bytes], name: str, task: Task | None) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    parts = {}
    for role, content in contents.items():
        if not is_libsvm(content):
            raise InputError(f"{name} is a LIBSVM file but the {role} file is not: use one format.")
        with readable(name if role == "pool" else f"The {role} file"):
            # Files that count from 1 leave column 0 empty. Guessing for each could shift one.
            parts[role] = load_svmlight_file(io.BytesIO(content.removeprefix(BOM)), zero_based=True)
    width = parts["pool"][0].shape[1]
    for X, _ in parts.values():
        X.resize(X.shape[0], width)  # no fit could use a column that the pool lacks
    notes = [f"Read {name} as LIBSVM, with its features as given."]
    features = held([X for X, _ in parts.values()], drop_empty=True)
    whole = not any((y % 1).any() for _, y in parts.values())
    pairs = {
        role: (X, y.astype(np.int64) if whole else y)
        for X, (role, (_, y)) in zip(features, parts.items(), strict=True)
    }
    data = assemble(pairs["pool"], pairs.get("validation"), pairs.get("test"), task=task, name=name)
    lines = _rows(contents["pool"].removeprefix(BOM))
    cells = [[*line.decode(errors="replace").strip().split(None, 1), ""][:2] for line in lines]
    notes.append(f"{data.task.capitalize()} (data.task overrides this).")
    return replace(data, notes=notes, cells=pd.DataFrame(cells, columns=["label", "features"]))


def _rows(content: bytes) -> list[bytes]:
    return [line for line in content.split(b"\n") if line.partition(b"#")[0].strip()]
