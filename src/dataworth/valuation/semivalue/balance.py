"""The part of a small subset's utility that its class counts explain: half of it, often."""

import numpy as np
from scipy.special import binom

from dataworth.arrays import Floats, Ints
from dataworth.games import Subsets

LARGEST = 40  # the largest subset with a table of its own
MOST_CLASSES = 64
PRIOR = 4  # samples' worth of pull toward zero, so that a thinly seen cell adds little noise


class Balance:
    """h(S) = sum over classes c of table[c, |S|, count of c in S]."""

    def __init__(self, labels: Ints) -> None:
        self.labels, n = labels, len(labels)
        self.classes = int(labels.max()) + 1
        # With two classes, the count of one says everything.
        totals = np.bincount(labels)[: 1 if self.classes == 2 else MOST_CLASSES, None, None]
        self.top = min(LARGEST, n - 1)
        s, k = np.arange(self.top + 1)[:, None], np.arange(self.top + 1)
        possible = (k <= s) & (k <= totals) & (s - k <= n - totals)
        ways = binom(totals, k) * binom(n - totals, np.maximum(s - k, 0))
        self.chance = np.where(possible, ways, 0) / binom(n, s)  # hypergeometric
        # The chance that a given row is in S, if it is of class c and if it is not.
        self.presence = k / np.maximum(totals, 1), (s - k) / np.maximum(n - totals, 1)
        self.table, self.sums, self.seen = np.zeros((3, *self.chance.shape))

    def cells(self, subsets: Subsets) -> Ints:
        """(small subsets, tables) places in the table. Sizes rise, so the small ones come first."""
        small = subsets.take(np.arange(subsets.sizes.searchsorted(self.top, side="right")))
        tables, width = len(self.table), self.top + 1
        counts = small.counts(self.labels, self.classes)[:, :tables]
        return (np.arange(tables) * width + small.sizes[:, None]) * width + counts

    def at(self, cells: Ints) -> Floats:
        return self.table.take(cells).sum(1)

    def learn(self, cells: Ints, remainders: Floats) -> None:
        targets = remainders[:, None] + self.table.take(cells)
        flat, shape = cells.ravel(), self.table.shape
        self.sums += np.bincount(flat, targets.ravel(), self.table.size).reshape(shape)
        self.seen += np.bincount(flat, minlength=self.table.size).reshape(shape)
        self.table = self.sums / (self.seen + PRIOR * len(self.table))

    def semivalue(self, inside: Floats, outside: Floats) -> Floats:
        """(n,) sums over sizes s of E[h(S) (inside[s] if the row is in S, else outside[s])]."""
        inside, outside = inside[: self.top + 1, None], outside[: self.top + 1, None]
        own, other = (
            (self.chance * self.table * (outside + present * (inside - outside))).sum((1, 2))
            for present in self.presence
        )
        by_class = np.full(self.classes, other.sum())
        by_class[: len(own)] += own - other
        return by_class[self.labels]
