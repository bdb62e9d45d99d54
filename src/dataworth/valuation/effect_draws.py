"""Subsets on which a row's mean effect is its Shapley, Banzhaf or leave-one-out value."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import gammaln

from dataworth.arrays import Floats, Ints
from dataworth.games import Subsets

Weights = Literal["shapley", "banzhaf", "loo"]
THINNED_FROM = 800  # rows, past which subsets cost more and differ less, and are drawn less often


@dataclass(frozen=True, eq=False)
class Draws(ABC):
    """Of the rows with these (n,) class numbers, which are all 0 for regression."""

    labels: Ints
    wording: ClassVar[str]
    piece: ClassVar[int]  # subsets that are read together
    usual_count: ClassVar[int]  # that a run with no cap may pay for
    random: ClassVar[bool] = True

    @property
    @abstractmethod
    def law(self) -> Floats:
        """The chance of each size from 0 to n, as far as costs need it."""

    @property
    def weights(self) -> Floats:
        """What a subset of each size counts for."""
        return np.ones(len(self.labels) + 1)

    @property
    def sided_weights(self) -> Floats:
        """(2, n + 1) the same, for the rows that it lacks and for those that it has."""
        return np.tile(self.weights, (2, 1))

    @abstractmethod
    def batches(self, count: int, rng: np.random.Generator) -> Iterator[Subsets]:
        """`count` at a time, without end."""


class AllRows(Draws):
    wording, piece, usual_count, random = "on the model of all rows (leave-one-out)", 1, 1, False

    @property
    def law(self) -> Floats:
        return np.append(np.zeros(len(self.labels)), 1)

    def batches(self, count: int, rng: np.random.Generator) -> Iterator[Subsets]:
        while True:
            yield Subsets.from_masks(np.ones((count, len(self.labels)), bool))


class Halves(Draws):
    wording, piece, usual_count = "over random halves of the rows (Banzhaf weights)", 8, 110

    @property
    def law(self) -> Floats:
        return 1.0 * (np.arange(len(self.labels) + 1) == (len(self.labels) + 1) // 2)

    def batches(self, count: int, rng: np.random.Generator) -> Iterator[Subsets]:
        """Each is followed by its complement, so that every row is as often in as out."""
        n = len(self.labels)
        while True:
            halves = rng.integers(2, size=(count // 2, 1, n), dtype=bool)
            yield Subsets.from_masks(np.concatenate([halves, ~halves], 1).reshape(-1, n))


class AllSizes(Draws):
    wording, piece, usual_count = "over subsets of all sizes (Shapley weights)", 32, 1500

    @property
    def law(self) -> Floats:
        """Effects fall as 1 / size, once a subset has about a row of each class."""
        sizes = np.arange(len(self.labels) + 1)
        law = 1 / (sizes + 2 + self.labels.max()) / np.sqrt(1 + sizes / THINNED_FROM)
        return law / law.sum()

    @property
    def weights(self) -> Floats:
        return 1 / ((len(self.labels) + 1) * self.law)

    @property
    def sided_weights(self) -> Floats:
        """A gain on k rows shows in a subset of k that lacks the row, or in one of k + 1 with it.

        For small k the first counts most. Such a subset has few rows, and their rare large effects
        would be most of the noise.
        """
        n, k = len(self.labels), np.arange(len(self.labels))
        by_adding = 1 - (k / n) ** 2
        sides = np.append(by_adding / (n - k), 0), np.append(0, (1 - by_adding) / (k + 1))
        return np.array(sides) / self.law

    def batches(self, count: int, rng: np.random.Generator) -> Iterator[Subsets]:
        """Spread evenly over the sizes and over the counts of the commonest class. Later ones
        fill the gaps that earlier ones left.
        """
        from torch.quasirandom import SobolEngine

        points, ends = SobolEngine(2, True, int(rng.integers(2**31))), self.law.cumsum()
        commonest, n = self.labels == np.bincount(self.labels).argmax(), len(self.labels)
        groups = np.flatnonzero(commonest), np.flatnonzero(~commonest)
        while True:
            for_size, for_count = points.draw(count).double().numpy().T
            sizes = ends.searchsorted(for_size, side="right").clip(max=n).tolist()
            pairs = zip(sizes, for_count, strict=True)
            yield Subsets.from_lists([_subset(groups, *pair, rng) for pair in pairs], n)


DRAWS: dict[Weights, type[Draws]] = {"shapley": AllSizes, "banzhaf": Halves, "loo": AllRows}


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
