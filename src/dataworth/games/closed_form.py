"""What a closed-form game can say about itself without a single fit."""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.games.contract import Game


@dataclass(frozen=True)
class Runs:
    """Stretches of interchangeable players: run r is `starts[r]` and the next `counts[r] - 1`.

    A game of billions of players has few runs, so selectors work on runs and not on players.
    """

    starts: Ints
    counts: Ints

    @classmethod
    def each(cls, players: Array) -> "Runs":
        return cls(np.asarray(players, np.int64), np.ones(len(players), np.int64))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: Array) -> "Runs":
        return Runs(self.starts[which], self.counts[which])

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """`count` distinct players, uniformly. Fewer if there are not that many."""
        before = np.concatenate([[0], np.cumsum(self.counts)])
        places = rng.choice(before[-1], min(count, before[-1]), replace=False)
        run = before.searchsorted(places, side="right") - 1
        return self.starts[run] + places - before[run]


class Known(Game):
    """A game from the selection paper. Each method gives None where there is no closed form."""

    k: int | None = None  # the subset size that the instance was built for

    def runs(self, chosen: Ints) -> Runs:
        """The players outside `chosen`, with those that are alike above it together."""
        return Runs.each(np.setdiff1d(np.arange(self.n), chosen))

    def scores(self, method: str, players: Ints, chosen: Ints) -> Floats | None:
        """The exact scores of `players` in the game that is left above `chosen`."""
        return None

    def optimum(self, k: int) -> float | None:
        """The best utility of at most k players."""
        return None

    def points(self) -> Array | None:
        """(n, d) features that pose this game as a learning problem."""
        return None
