"""Candidates in a game of billions of players, most of whom are interchangeable."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.games.coverage import Coverage
from dataworth.selection.candidates import Candidates, first_arrivals


@dataclass(frozen=True)
class Runs(Candidates):
    """Entry r stands for `players[r]` and the next `counts[r] - 1`, who all score alike."""

    counts: Ints

    @classmethod
    def outside(cls, game: Coverage, chosen: Ints) -> Self:
        """The players outside `chosen`, with those that are alike above it together."""
        tier, group = game.locate(chosen)
        cuts = [game.edges, group, group + game.size[tier], chosen, chosen + 1]
        edges = np.unique(np.concatenate(cuts))
        return cls(edges[:-1], np.diff(edges))[~np.isin(edges[:-1], chosen)]

    def __getitem__(self, which: Array) -> Self:
        return type(self)(self.players[which], self.counts[which])

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        before = np.concatenate([[0], np.cumsum(self.counts)])
        places = rng.choice(before[-1], min(count, before[-1]), replace=False)
        run = before.searchsorted(places, side="right") - 1
        return self.players[run] + places - before[run]

    def with_replacement(self, weights: Floats, count: int, rng: np.random.Generator) -> Ints:
        mass = self.counts * (weights if weights.any() else 1.0)
        run = rng.choice(len(self), count, p=mass / mass.sum())
        return self.players[run] + rng.integers(self.counts[run])

    def without_replacement(self, weights: Floats, count: int, rng: np.random.Generator) -> Ints:
        """Only a run's first arrivals can matter. Each waits at the run's remaining rate."""
        kept = np.minimum(self.counts, count)
        run = np.repeat(np.arange(len(self)), kept)
        remaining = self.counts[run] - np.arange(len(run)) + run.searchsorted(run)
        times = rng.exponential(size=len(run)) / remaining
        for long in np.flatnonzero(kept > 1):
            times[run == long] = times[run == long].cumsum()
        winners = run[first_arrivals(times, weights[run])[:count]]
        players = self.players[winners]
        for long in np.unique(winners[self.counts[winners] > 1]):
            players[winners == long] = self[long[None]].draw((winners == long).sum(), rng)
        return players

    def place_of(self, k: int) -> int:
        return min(int(np.cumsum(self.counts).searchsorted(k)), len(self) - 1)

    def listed(self) -> Ints:
        firsts = np.repeat(self.players - np.cumsum(self.counts) + self.counts, self.counts)
        return firsts + np.arange(len(firsts))
