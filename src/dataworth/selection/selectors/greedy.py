"""Adaptive selection: equation (9) of the selection paper."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dataworth.budget import Cost
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.candidates import Candidates
from dataworth.selection.steps import (
    add_greedily,
    greedy_fit_cost,
)
from dataworth.settings import Fraction

LAZY_BATCH = 32  # stale gains that lazy greedy fits again at once


@dataclass(frozen=True)
class Greedy(Selector):
    """Takes k steps, even at a loss. The stochastic form loses `epsilon` of the guarantee."""

    form: Literal["full", "lazy", "stochastic"]
    epsilon: Fraction
    name = "greedy"

    def cost(self, search: Search) -> Cost:
        tried = min(search.n - search.k / 2 + 1, self._sample_size(search))
        return search.capped(search.k * tried, greedy_fit_cost(search))

    def picks(self, search: Search) -> Iterator[Picks]:
        in_full = search.ledger.left(greedy_fit_cost(search)) >= search.n * search.k
        if self.form == "lazy" and search.listable and in_full:
            return _lazy(search)
        return add_greedily(search, Picks(search.k), self._sample_size(search))

    def _sample_size(self, search: Search) -> float:
        if self.form != "stochastic" or not self.epsilon:
            return math.inf
        return math.ceil(search.n / search.k * -math.log(self.epsilon))


def _lazy(search: Search) -> Iterator[Picks]:
    """Minoux's shortcut: an old gain bounds the new one. Exact only if the game is submodular."""
    picks, players, bounds = Picks(search.k), np.arange(search.n), np.full(search.n, np.inf)
    now = search.game([picks.rows])[0]
    while picks.room and not search.ledger.late:
        fresh, best = np.zeros(len(players), bool), -np.inf
        while len(stale := np.flatnonzero(~fresh & (bounds > best))):
            if picks.stages:
                stale = stale[np.argsort(-bounds[stale], kind="stable")[: LAZY_BATCH + fresh.sum()]]
            bounds[stale] = search.extended(search.game, picks.rows, players[stale]) - now
            fresh[stale] = True
            best = bounds[fresh].max()
        place = Candidates(np.flatnonzero(fresh)).best(bounds[fresh], 1, search.rng)
        yield (picks := picks.added(players[place], "greedy"))
        now, players, bounds = now + best, np.delete(players, place), np.delete(bounds, place)
    yield picks.added(Candidates(players).best(bounds, picks.room, search.rng), "greedy")
