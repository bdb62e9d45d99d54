"""The midpoint threshold learner: Example 1 and Appendices E.1 and F of the selection paper."""

from collections.abc import Sequence

import numpy as np

from dataworth.arrays import Array
from dataworth.errors import InputError
from dataworth.games.closed_form import ClosedFormGame
from dataworth.games.contract import Players
from dataworth.games.subsets import Subsets
from dataworth.settings import Count, Natural, Share


class Midpoint(ClosedFormGame):
    """Accuracy on [0, 1] of a threshold halfway between the points nearest 1/2 on each side."""

    def __init__(self, x: Array | Sequence[float]) -> None:
        self.x = np.asarray(x, np.float64)
        self.n, self.players = len(self.x), Players((self.x > 0.5).astype(np.int64))

    def evaluate(self, subsets: Subsets) -> Array:
        owner, x = np.repeat(np.arange(len(subsets)), subsets.sizes), self.x[subsets.rows]
        left, right = np.full(len(subsets), -1.0), np.full(len(subsets), 2.0)
        np.maximum.at(left, owner[x < 0.5], x[x < 0.5])
        np.minimum.at(right, owner[x > 0.5], x[x > 0.5])
        return np.where((left >= 0) & (right <= 1), 1 - np.abs(left + right - 1) / 2, 0.5)

    def points(self) -> Array:
        return self.x[:, None]


def midpoint(n: Count, x: Sequence[Share] | None, seed: Natural) -> Midpoint:
    """The points `x`, or n uniform ones."""
    if x is not None and not x:
        raise InputError("game.x is empty: give points such as [0.4,0.6].")
    return Midpoint(np.random.default_rng(seed).random(n) if x is None else x)
