"""The players that a selector may still choose, and the ways to draw from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dataworth.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Candidates:
    """Every score given to a method has one entry for each of `players`."""

    players: Ints

    def __len__(self) -> int:
        return len(self.players)

    def __getitem__(self, which: Array) -> Self:
        return replace(self, players=self.players[which])

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """`count` distinct players, uniformly. Fewer if there are not that many."""
        return self.players[rng.choice(len(self), min(count, len(self)), replace=False)]

    def best(self, scores: Floats, k: int, rng: np.random.Generator) -> Ints:
        """The k players of highest score, best first, with ties broken uniformly. NaN is last."""
        if not k or not len(self):
            return np.zeros(0, np.int64)
        scale = np.abs(scores[np.isfinite(scores)]).max(initial=0) or 1
        level = np.round(np.nan_to_num(scores / scale, nan=-9, neginf=-9), 12)  # drop rounding
        order = np.argsort(-level, kind="stable")
        last = level[order[self[order].place_of(k)]]
        above = self[order[level[order] > last]].listed()
        return np.concatenate([above, self[level == last].draw(k - len(above), rng)])

    def with_replacement(self, weights: Floats, count: int, rng: np.random.Generator) -> Ints:
        """Independent draws in proportion to `weights`, or uniform ones if all are zero."""
        mass = weights if weights.any() else np.ones(len(self))
        return self.players[rng.choice(len(self), count, p=mass / mass.sum())]

    def without_replacement(self, weights: Floats, count: int, rng: np.random.Generator) -> Ints:
        """Each player waits an exponential time at the rate of its weight, and the first win."""
        return self.players[first_arrivals(rng.exponential(size=len(self)), weights)[:count]]

    def place_of(self, k: int) -> int:
        """The entry that holds the k-th player, or the last."""
        return min(k, len(self)) - 1

    def listed(self) -> Ints:
        return self.players


def first_arrivals(waits: Floats, rates: Floats) -> Ints:
    """The order of arrival. Those of rate zero come after all others."""
    return np.lexsort((waits / np.where(rates > 0, rates, 1), rates == 0))
