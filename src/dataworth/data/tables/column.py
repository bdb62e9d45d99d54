"""One column, held as its distinct cells so that each is interpreted once."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataworth.arrays import Array, Bools, Ints

# "None" and "-" are left out: people use both as labels.
GAPS = [
    *("", "?", "na", "n/a", "n.a", "nan", "nat", "<na>", "null", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
]


class Column:
    """Row i holds `distinct[codes[i]]`. Every other array here has one entry per distinct cell."""

    def __init__(self, name: str, cells: pd.Series, kept: Bools | None = None) -> None:
        self.kept = kept
        cells = cells if kept is None or kept.all() else cells[kept]
        self.declared_category = isinstance(cells.dtype, pd.CategoricalDtype)
        if isinstance(cells.dtype, pd.CategoricalDtype | pd.SparseDtype):
            cells = pd.Series(np.asarray(cells))
        if cells.dtype == np.float16:
            cells = cells.astype(np.float32)
        if cells.dtype == object:
            cells = cells.convert_dtypes()
        if cells.dtype == object:  # of mixed types, among them lists, which have no hash
            cells = cells.map(str).where(cells.notna())
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        self.name, self.distinct = name, pd.Series(distinct)
        self.codes: Ints = codes
        self.counts: Ints = np.bincount(codes)

    @property
    def typed(self) -> bool:
        """Whether the cells were stored as numbers, and need no reading."""
        return self.distinct.dtype.kind in "iuf"

    @cached_property
    def words(self) -> pd.Series:
        """The cells as text, with one spelling of each letter and of the spaces between words."""
        text = pa.array(self.distinct.astype("string[pyarrow]").fillna(""))
        text = pc.utf8_normalize(text, "NFKC")
        text = pc.replace_substring_regex(text, r"[\x{200b}\x{feff}\x00]", "")
        text = pc.replace_substring_regex(text, "^'([-+=@])", r"\1")  # a guard for spreadsheets
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"\s+", " "))
        return pd.Series(text, dtype="string[pyarrow]")

    @cached_property
    def keys(self) -> pd.Series:
        """Equal for two spellings of one category: `Yes`, `yes` and `yes.`, or `1` and `1.0`."""
        keys = self.words.str.lower().str.replace(r"^(.+)\.$", r"\1", regex=True)
        keys = keys.str.replace("[\u2018\u2019]", "'", regex=True)
        keys = keys.str.replace("[\u201c\u201d]", '"', regex=True)
        keys = keys.str.replace("[\u2013\u2014\u2212]", "-", regex=True)
        keys = keys.str.replace(r"^([+-]?\d+)(\.0+|,00?)$", r"\1", regex=True)
        return keys.mask(keys.isin(GAPS), "")

    @cached_property
    def gap(self) -> Bools:
        return flags(self.distinct.isna() if self.typed else self.keys == "")

    @cached_property
    def filled(self) -> int:
        return self.rows(~self.gap)

    def rows(self, which: Bools) -> int:
        """How many rows hold these cells."""
        return int(self.counts[which].sum())

    def example(self, which: Bools) -> str:
        """The first of these cells and its row, for a message."""
        first = which.argmax()
        row = (self.codes == first).argmax()
        row = row if self.kept is None else np.flatnonzero(self.kept)[row]
        return f"{str(self.distinct[first])[:40]!r} in row {row}"

    def spelt(self, keys: Array) -> Array:
        """Each cell in the most common spelling among the cells that share its key."""
        order = np.argsort(-self.counts, kind="stable")
        kinds = pd.factorize(keys[order], use_na_sentinel=False)[0]
        commonest = np.empty(len(order), np.int64)
        commonest[order] = order[np.unique(kinds, return_index=True)[1]][kinds]
        if self.distinct.dtype.kind in "biuf":
            return self.distinct.to_numpy(object)[commonest]
        return self.distinct.astype("string").fillna("").str.strip().to_numpy(object)[commonest]


def flags(matches: Any) -> Bools:
    return matches.to_numpy(bool, na_value=False)
