"""Random greedy (Remark 2.7): 1/e of the optimum, expected, on any submodular game."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from dataworth.budget import Cost
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.steps import (
    greedy_fit_cost,
    try_additions,
)


@dataclass(frozen=True)
class RandomGreedy(Selector):
    """Each step takes one of the k best gains at random, and nothing in place of a loss."""

    name = "random_greedy"

    def cost(self, search: Search) -> Cost:
        return search.capped(search.k * (search.n - search.k / 2 + 1), greedy_fit_cost(search))

    def picks(self, search: Search) -> Iterator[Picks]:
        picks, k, rng = Picks(search.k), search.k, search.rng
        for step in range(k):
            now, rest = search.game([picks.rows])[0], search.candidates(picks.rows)
            picks, tried, utilities = try_additions(search, picks, rest, math.inf, k - step + 1)
            best = rng.permutation(
                tried[utilities >= now].best(utilities[utilities >= now], k, rng)
            )
            if rng.integers(k) < len(best):  # a draw from k places finds a real candidate
                picks = picks.added(best[:1], self.name)
            yield picks
            if search.ledger.late:
                return
