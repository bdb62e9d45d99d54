"""LIBSVM files: a label and `index:value` pairs on each line."""

import io
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.data.dataset import Dataset, Pair, Task
from dataworth.data.readers.tables.packed import read_all, read_head, readable
from dataworth.data.sparse import from_sparse
from dataworth.errors import InputError

BOM = b"\xef\xbb\xbf"
LINE = re.compile(rb"\s*[+-]?[\d.]+(e[+-]?\d+)?(\s+qid:\d+)?(\s+\d+:[\w.+-]+)*\s*(#.*)?", re.I)


def is_libsvm(path: Path) -> bool:
    head = b"" if path.is_dir() else read_head(path).removeprefix(BOM)
    lines = _rows(b"\n".join(head.split(b"\n", 20)[:20]))
    lines = lines[:-1] or [
        line.rpartition(b" ")[0] or line for line in lines
    ]  # the last may be cut
    return all(map(LINE.fullmatch, lines)) and any(b":" in line for line in lines)


def read_libsvm(path: Path, width: int | None = None) -> Pair:
    """X and y. Columns past `width` are cut, as no fit could use what the pool lacks."""
    from sklearn.datasets import load_svmlight_file

    if not is_libsvm(path):
        raise InputError(
            f"The training rows are a LIBSVM file but {path.name} is not: use one format."
        )
    with readable(path.name):
        # Files that count from 1 leave column 0 empty. Guessing for each could shift one.
        X, y = load_svmlight_file(io.BytesIO(read_all(path, 1).removeprefix(BOM)), zero_based=True)
    X.resize(X.shape[0], width or X.shape[1])
    return X, y if (y % 1).any() else y.astype(np.int64)


def from_libsvm(paths: Mapping[str, Path], task: Task | None) -> Dataset:
    pool = paths["pool"]
    X, y = read_libsvm(pool)
    pairs = {r: (X, y) if r == "pool" else read_libsvm(p, X.shape[1]) for r, p in paths.items()}
    data = from_sparse(pairs, task, libsvm=True)
    lines = _rows(read_all(pool).removeprefix(BOM))
    cells = [[*line.decode(errors="replace").strip().split(None, 1), ""][:2] for line in lines]
    notes = [f"Read {pool.name} as LIBSVM, with its features as given.", *data.notes]
    return replace(
        data, name=pool.name, notes=notes, cells=pd.DataFrame(cells, columns=["label", "features"])
    )


def _rows(content: bytes) -> list[bytes]:
    return [line for line in content.split(b"\n") if line.partition(b"#")[0].strip()]
