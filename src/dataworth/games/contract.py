"""The one contract that scorers know: a batch of subsets in, a vector of utilities out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.errors import FitError
from dataworth.games.subsets import Subsets


class Game(ABC):
    """A utility for each subset of `n` players. Higher is better.

    A utility depends on the subset alone: not on the order of its rows, nor on its batch mates.
    """

    n: int
    # Each player's class, from 0, where there is one. Estimators use it to cut their variance.
    labels: Ints | None = None

    @property
    def quiet(self) -> Bools | None:
        """A guess at the players that barely matter in a large subset. It affects only variance."""
        return None

    @property
    def hints(self) -> Floats | None:
        """(n, F) guesses at the players' effects, in any units. They affect only variance."""
        return None

    @property
    def overhead(self) -> float:
        """Modelled seconds that a batch of mixed sizes takes, however few subsets it has."""
        return 0.0

    def __call__(self, subsets: Any) -> Floats:
        """(B,) utilities of a boolean (B, n) array, or of a list of index arrays."""
        batch = Subsets.of(subsets, self.n)
        if not len(batch):
            return np.zeros(0)
        utilities = np.asarray(self.evaluate(batch), np.float64)
        if utilities.shape != (len(batch),) or not np.isfinite(utilities).all():
            raise FitError(
                "A game must give one finite number for each subset: check the learner and metric."
            )
        return utilities

    @abstractmethod
    def evaluate(self, subsets: Subsets) -> Array:
        """(B,) utilities of a batch that is not empty."""

    def cost(self, sizes: Array) -> Floats:
        """Modelled seconds of one core for a subset of each size.

        Never a measured time: plans are made from it, and a seed must fix the result.
        """
        return 2e-5 + 2e-8 * np.asarray(sizes, np.float64)

    def extended(self, base: Array, candidates: Array) -> Floats:
        """v(base + [i]) for each candidate i. Trainers exploit the rows that these share."""
        each = Subsets.from_table(np.asarray(candidates, np.int64)[:, None], self.n)
        return self(each.joined(np.asarray(base, np.int64)))

    def ends(self) -> tuple[float, float]:
        """v(nobody) and v(everybody)."""
        nobody, everybody = self([np.arange(0), np.arange(self.n)])
        return float(nobody), float(everybody)


class FunctionGame(Game):
    """A user's function of one subset, which it gets as a sorted array of row positions."""

    def __init__(self, function: Callable[[Ints], float], n: int) -> None:
        self.function, self.n = function, n

    def evaluate(self, subsets: Subsets) -> Array:
        return np.array([self.function(np.sort(rows)) for rows in subsets])

    def cost(self, sizes: Array) -> Floats:
        return np.full(np.shape(sizes), 2e-4)
