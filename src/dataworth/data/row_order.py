"""Whether ids that are positions still name the same rows, after the file may have been sorted."""

import hashlib
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset
from dataworth.data.matrices import as_array, flat
from dataworth.errors import InputError

MAX_COLUMNS = 16


class OrderDigests(TypedDict):
    rows: int
    columns: list[str]


def has_positional_ids(data: Dataset) -> bool:
    return np.array_equal(data.ids, data.positions)


def order_digests(data: Dataset) -> OrderDigests | None:
    """A digest of each of some columns. None where ids are the user's own, and go with a row."""
    if not has_positional_ids(data):
        return None
    digests = _digests(data, len(data.pool))
    return OrderDigests(
        rows=len(data.pool), columns=[d for _, d in zip(range(MAX_COLUMNS), digests, strict=False)]
    )


def require_same_order(setting: str, data: Dataset, saved: OrderDigests | None) -> None:
    """Sorting changes nearly every column. Mending labels or appending rows changes few or none."""
    if not saved or not saved["columns"] or not has_positional_ids(data):
        return
    missing = set(saved["columns"])
    allowed = (len(missing) - 1) // 2
    for digest in _digests(data, saved["rows"]):
        missing.discard(digest)
        if len(missing) <= allowed:
            return
    raise moved_rows(setting, data)


def moved_rows(setting: str, data: Dataset) -> InputError:
    return InputError(
        f"{setting} names rows by position, and the rows of {data.name} have moved since: give the "
        "data as it was, or name rows by a column with data.id in both runs."
    )


def _digests(data: Dataset, rows: int) -> Iterator[str]:
    """Of each column that varies in the first `rows` rows."""
    for column in _columns(data, rows):
        if (column[1:] != column[:1]).any():
            yield hashlib.sha256(np.ascontiguousarray(column).data).hexdigest()[:16]


def _columns(data: Dataset, rows: int) -> Iterator[Array]:
    """Alike for a file's text and for the DataFrame that pandas reads from it."""
    if data.is_streamed:
        yield data.pool.X.hashes[:rows]
        return
    if data.cells is None:
        X = flat(data.pool.X)[:rows]
        for mix in np.random.default_rng(0).integers(X.shape[1], size=(3, min(X.shape[1], 64))):
            yield as_array(X[:, mix]).astype(np.float32)
        return
    import pandas as pd

    for _, cells in data.cells.iloc[:rows].items():
        text = cells.astype(str).str.strip()
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float32, na_value=np.nan)
        is_numeric = np.isfinite(numbers).mean() > 0.5
        yield np.nan_to_num(numbers) if is_numeric else text.fillna("").str[:32].to_numpy("U32")
