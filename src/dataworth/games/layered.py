"""The layered game of Theorem 6.1, which no one-round method can solve and greedy does."""

from collections.abc import Sequence

import numpy as np

from dataworth.arrays import Array
from dataworth.games.closed_form import ClosedFormGame
from dataworth.games.subsets import Subsets
from dataworth.settings import Count, Natural


class Layered(ClosedFormGame):
    """How many layers in a row, from the first, hold their `hidden` player and no other."""

    def __init__(self, hidden: Array | Sequence[int], width: int) -> None:
        self.hidden, self.width = np.asarray(hidden), width
        self.k, self.n = len(hidden), len(hidden) * width

    def evaluate(self, subsets: Subsets) -> Array:
        layer, place = np.divmod(np.arange(self.n), self.width)
        kind = 2 * layer + (place == self.hidden[layer])
        held = subsets.counts(kind, 2 * len(self.hidden)) > 0
        return np.cumprod(held[:, 1::2] & ~held[:, ::2], axis=1).sum(1)

    def optimum(self, k: int) -> float:
        return min(k, len(self.hidden))


def layered(k: Count, width: Count | None, seed: Natural) -> Layered:
    return Layered(np.random.default_rng(seed).integers(width or k, size=k), width or k)


def one_round_bound(k: int, width: int, queries: int) -> float:
    """Theorem H.10: the most that a method with one round of queries can expect."""
    return sum(min(1, i * queries / width ** (i - 1) + width**-i) for i in range(1, k + 1))
