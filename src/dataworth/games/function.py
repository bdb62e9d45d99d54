"""The game of the user's own function."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.games.piecewise import Piecewise
from dataworth.games.subsets import Subsets

PIECE = 16  # calls that are saved, or sent to a worker, together


class FunctionGame(Piecewise):
    """`function` gets one subset of `n` players, as a sorted array of their positions."""

    def __init__(self, function: Callable[[Ints], float], n: int) -> None:
        self.function, self.n = function, n

    def evaluate(self, subsets: Subsets) -> Array:
        return np.array([self.function(np.sort(rows)) for rows in subsets])

    def pieces(self, subsets: Subsets) -> list[Ints]:
        return np.array_split(np.arange(len(subsets)), -(-len(subsets) // PIECE))

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        return (self(subsets.take(piece)) for piece in pieces)

    def cost(self, sizes: Array) -> Floats:
        return np.full(np.shape(sizes), 2e-4)
