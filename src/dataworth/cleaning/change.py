"""What is done to each row of a pool."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dataworth.arrays import Array, Bools, Ints


@dataclass(frozen=True, eq=False)
class Change:
    """(n,) arrays. A row that stays as it is has no reason, and the rank 0."""

    keep: Bools
    y: Array
    reasons: Array
    ranks: Ints  # from 1, for the change that was made first

    @classmethod
    def none(cls, y: Array) -> Self:
        n = len(y)
        return cls(np.ones(n, bool), y, np.full(n, "", object), np.zeros(n, np.int64))

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.ranks))

    def dropping(self, rows: Ints, reasons: Array | list[str] | str) -> Self:
        keep = self.keep.copy()
        keep[rows] = False
        return replace(self._noting(rows, reasons), keep=keep)

    def relabelling(self, rows: Ints, y: Array, reasons: Array | list[str] | str) -> Self:
        labels = self.y.copy()
        labels[rows] = y
        return replace(self._noting(rows, reasons), y=labels)

    def sparing_classes(self, given: Ints) -> Self:
        """A class that would vanish keeps its rows as they were `given`."""
        if (lost := np.setdiff1d(given, self.y[self.keep])).size == 0:
            return self
        spared = np.isin(given, lost)
        restored = type(self)(
            self.keep | spared,
            np.where(spared, given, self.y),
            np.where(spared, "", self.reasons),
            np.where(spared, 0, self.ranks),
        )
        return restored.sparing_classes(given)  # those rows may have been all of another class

    def _noting(self, rows: Ints, reasons: Array | list[str] | str) -> Self:
        noted, ranks = self.reasons.copy(), self.ranks.copy()
        noted[rows], ranks[rows] = reasons, ranks.max() + 1 + np.arange(len(rows))
        return replace(self, reasons=noted, ranks=ranks)
