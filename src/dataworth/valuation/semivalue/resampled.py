"""The semivalues of a game's deviations, from the same subsets as those of its utilities."""

import numpy as np

from dataworth.arrays import Floats
from dataworth.games import Subsets
from dataworth.valuation.deviations import Deviations, HalfSums
from dataworth.valuation.semivalue.terms import Terms


class Resampled:
    """Takes (subsets, blocks) deviations, or None for a batch that has none."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.halves = terms, HalfSums()
        self.summed: Floats | None = None  # (blocks, n) the terms of the sizes that are not sampled

    def add_listed(self, subsets: Subsets, deviations: Floats | None, population: int = 1) -> None:
        """Subsets of sizes that have `population` each, all of which come in the end."""
        if deviations is not None:
            part = self.terms.totals(subsets, deviations) / float(population)
            self.summed = part if self.summed is None else self.summed + part

    def add_sampled(self, subsets: Subsets, deviations: Floats | None, law: Floats) -> None:
        """Every size that `law` never draws must have been listed."""
        if deviations is None or self.summed is None or len(subsets) < 2:
            return
        for half in (np.arange(first, len(subsets), 2) for first in (0, 1)):
            sampled = self.terms.sampled(subsets.take(half), deviations[half], law)
            self.halves.add(len(half) * (self.summed + sampled), len(half))

    def exact(self) -> Deviations | None:
        return None if self.summed is None else Deviations.exact(self.summed)
