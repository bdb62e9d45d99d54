"""The one contract that scorers know: a batch of subsets in, a vector of utilities out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.errors import FitError
from dataworth.games.subsets import Subsets, SubsetsLike


def _unknown() -> None:
    return None


@dataclass(frozen=True, eq=False)
class Players:
    """What a game knows of its players. Estimators use it only to cut their variance."""

    labels: Ints | None = None  # each player's class, from 0
    names: Array | None = None  # what the user calls them, where they are sources and not rows
    # These two cost a fit, so they are worked out when asked for.
    low_influence_mask: Callable[[], Bools | None] = _unknown  # barely matter in a large subset
    control_features: Callable[[], Floats | None] = _unknown  # (n, F) guesses at their effects

    def take(self, members: Ints) -> "Players":
        labels, names = (None if x is None else x[members] for x in (self.labels, self.names))
        return Players(labels, names)


class Fold(NamedTuple):
    """One of the games that a game is the mean of, and which of the whole's players it has."""

    game: "Game"
    members: Ints


class Game(ABC):
    """A utility for each subset of `n` players. Higher is better.

    A utility depends on the subset alone: not on the order of its rows, nor on its batch mates.
    """

    n: int
    players = Players()
    shape: tuple[int, ...] = ()  # of a subset's result, where more numbers follow its utility

    @property
    def names(self) -> Array:
        """The players' own names, or else their positions."""
        return self.names_of(np.arange(self.n))

    def names_of(self, members: Ints) -> Array:
        return members if self.players.names is None else self.players.names[members]

    def folds(self) -> list[Fold]:
        """Values are linear in the game, so a scorer may value each fold alone and average."""
        return [Fold(self, np.arange(self.n))]

    def with_leaves(self, wrap: Callable[["Game"], "Game"]) -> "Game":
        """The same game, with `wrap` around each innermost game: those that do the work."""
        return wrap(self)

    @property
    def overhead(self) -> float:
        """Modelled seconds that a batch of mixed sizes takes, however few subsets it has."""
        return 0.0

    def __call__(self, subsets: SubsetsLike) -> Floats:
        """(B,) utilities of a boolean (B, n) array, or of a list of index arrays."""
        batch = Subsets.of(subsets, self.n)
        if not len(batch):
            return np.zeros((0, *self.shape))
        utilities = np.asarray(self.evaluate(batch), np.float64)
        fitting = utilities.shape == (len(batch), *self.shape)
        if not fitting or not np.isfinite(utilities.reshape(len(batch), -1)[:, 0]).all():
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

    def cost_of(self, size: float) -> float:
        """`cost`, for one subset."""
        return float(self.cost(np.array([math.ceil(size)]))[0])

    def extended(self, base: Array, candidates: Array) -> Floats:
        """v(base + [i]) for each candidate i. Trainers exploit the rows that these share."""
        each = Subsets.from_table(np.asarray(candidates, np.int64)[:, None], self.n)
        return self(each.joined(np.asarray(base, np.int64)))

    def ends(self) -> tuple[float, float]:
        """v(nobody) and v(everybody)."""
        nobody, everybody = self([np.arange(0), np.arange(self.n)])
        return float(nobody), float(everybody)
