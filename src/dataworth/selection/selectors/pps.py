"""Sampling in proportion to Shapley values: the four rules of Theorem 3.2.

A negative score counts as zero. Once no open row has a positive score, draws are uniform.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dataworth.budget import Cost
from dataworth.errors import InputError
from dataworth.selection.base import Picks, Search
from dataworth.selection.scores import ScoreSelector, scores, typical_cost
from dataworth.valuation.base import scorer_of


@dataclass(frozen=True)
class Proportional(ScoreSelector):
    rule: Literal["replacement", "sequential", "residual", "kset"]
    name = "pps"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rule == "residual" and self.values is not None:
            raise InputError("selector.rule=residual scores again at each step: drop the values.")

    def cost(self, search: Search) -> Cost:
        if self.rule != "residual":
            return super().cost(search)
        each = typical_cost(search.game)
        return search.capped(search.ledger.affordable(each), each)

    def picks(self, search: Search) -> Iterator[Picks]:
        if self.rule == "residual":
            yield from self._rescored(search)
            return
        scored, k, rng = self.scores(search), search.k, search.rng
        candidates, weights = scored.candidates, np.fmax(scored.values, 0)
        if self.rule == "sequential":
            rows = candidates.without_replacement(weights, k, rng)
        elif self.rule == "replacement":  # a row drawn twice is kept once
            rows = candidates.with_replacement(weights, k, rng)
        else:  # equation (38): one weighted pivot, and the others uniform
            pivot = candidates.with_replacement(weights, 1, rng)
            rows = np.append(pivot, search.candidates(pivot).draw(k - 1, rng))
        yield scored.behind(Picks(k).added(rows, self.name))

    def _rescored(self, search: Search) -> Iterator[Picks]:
        picks, scorer = Picks(search.k), scorer_of(self.method)
        while picks.room and not search.ledger.late:
            scored = scores(search, scorer, picks, picks.room)
            row = scored.candidates.with_replacement(np.fmax(scored.values, 0), 1, search.rng)
            yield (picks := scored.behind(picks.added(row, self.name)))
