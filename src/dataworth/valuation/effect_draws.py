"""Subsets on which a row's mean effect is its Shapley, Banzhaf or leave-one-out value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import gammaln

from dataworth.arrays import Floats, Ints
from dataworth.games import Subsets

Weights = Literal["shapley", "banzhaf", "loo"]
THINNED_FROM = 800  # rows, past which subsets cost more and differ less, and are drawn less often


@dataclass(frozen=True, eq=False)
class Draws:
    """Of the rows with these (n,) class numbers, which are all 0 for regression."""

    kind: Weights
    labels: Ints

    @property
    def law(self) -> Floats:
        """The chance of each size from 0 to n. For halves, only their mean size."""
        sizes = np.arange(len(self.labels) + 1)
        if self.kind != "shapley":
            return 1.0 * (sizes == (sizes[-1] if self.kind == "loo" else (sizes[-1] + 1) // 2))
        # Effects fall as 1 / size, once a subset has about a row of each class.
        law = 1 / (sizes + 2 + self.labels.max()) / np.sqrt(1 + sizes / THINNED_FROM)
        return law / law.sum()

    @property
    def weights(self) -> Floats:
        """What a subset of each size counts for. The Shapley value has all sizes alike."""
        law = self.law
        return 1 / (len(law) * law) if self.kind == "shapley" else np.ones(len(law))

    def batches(self, count: int, rng: np.random.Generator) -> Iterator[Subsets]:
        """`count` at a time, without end. Later ones fill the gaps that earlier ones left."""
        from torch.quasirandom import SobolEngine

        n = len(self.labels)
        while self.kind == "loo":
            yield Subsets.from_masks(np.ones((count, n), bool))
        while self.kind == "banzhaf":  # each half with the other, so that every row is in and out
            halves = rng.integers(2, size=(count // 2, 1, n), dtype=bool)
            yield Subsets.from_masks(np.concatenate([halves, ~halves], 1).reshape(-1, n))
        points, ends = SobolEngine(2, True, int(rng.integers(2**31))), self.law.cumsum()
        commonest = self.labels == np.bincount(self.labels).argmax()
        groups = np.flatnonzero(commonest), np.flatnonzero(~commonest)
        while True:  # spread evenly over the sizes, and over the counts of the commonest class
            for_size, for_count = points.draw(count).double().numpy().T
            sizes = ends.searchsorted(for_size, side="right").clip(max=n).tolist()
            pairs = zip(sizes, for_count, strict=True)
            yield Subsets.from_lists([_subset(groups, *pair, rng) for pair in pairs], n)


def _subset(groups: tuple[Ints, Ints], size: int, level: float, rng: np.random.Generator) -> Ints:
    """With the number from the first group at this quantile of its hypergeometric law."""
    first, second = map(len, groups)
    middle, reach = size * first // (first + second), int(4 * size**0.5) + 1
    k = np.arange(max(size - second, 0, middle - reach), min(size, first, middle + reach) + 1)
    logs = -gammaln([k + 1, first - k + 1, size - k + 1, second - size + k + 1]).sum(0)
    ends = np.exp(logs - logs.max()).cumsum()
    count = k[ends.searchsorted(level * ends[-1])]
    parts = zip(groups, (count, size - count), strict=True)
    return np.concatenate([rng.choice(rows, own, replace=False) for rows, own in parts])
