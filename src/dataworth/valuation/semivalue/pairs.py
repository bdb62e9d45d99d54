"""Large subsets in pairs that differ only in their low-influence rows.

In a large subset most rows barely move the model, yet each gets the noise of those that do. Within
a pair that noise is shared, so it cancels from the low-influence rows' terms. The other rows pay
with half as many independent samples.
"""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Bools, Floats, Ints
from dataworth.games import Subsets
from dataworth.valuation.semivalue.sampling import draw_subsets


@dataclass(frozen=True)
class Pairs:
    """Both members are uniform subsets: the second reshuffles the first's low-influence rows."""

    low_influence: Bools
    first: Bools  # (pairs, n)
    second: Bools

    @classmethod
    def draw(cls, sizes: Ints, low_influence: Bools, rng: np.random.Generator) -> "Pairs":
        """One pair for every two of the rising `sizes`."""
        first = (
            draw_subsets(sizes[rng.integers(2) :: 2], len(low_influence), rng).matrix.toarray() > 0
        )
        second = first.copy()
        second[:, low_influence] = rng.permuted(first[:, low_influence], axis=1)
        return cls(low_influence, first, second)

    def subsets(self) -> Subsets:
        return Subsets.from_masks(np.concatenate([self.first, self.second]))

    def terms(self, amounts: Floats, inside: Floats, outside: Floats) -> Floats:
        """(pairs, n) sums of both members' terms, less a part whose mean is zero.

        That part is one member's amount times the other's presence, centred among those rows.
        """
        sizes, (a, b) = self.first.sum(1), amounts.reshape(2, -1, 1)
        gap, floor = (inside - outside)[sizes, None], outside[sizes, None]
        presence = np.where(
            self.low_influence, self.first[:, self.low_influence].mean(1, keepdims=True), self.first
        )
        moved = self.first.astype(np.int8) - self.second
        return (a + b) * (floor + gap * presence) + (a - b) * gap * moved
