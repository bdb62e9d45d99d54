"""The optimum of a small game, by trying every subset."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.budget import Cost
from dataworth.errors import InputError
from dataworth.selection.base import Picks, Search, Selector
from dataworth.valuation.semivalue.sampling import all_subsets

DEFAULT_LIMIT = Cost(fits=5_000_000, work=600)  # unless budget.fits allows more


@dataclass(frozen=True)
class Exhaustive(Selector):
    """`at_most` gives OPT_k of equation (3). Among equals, a larger subset wins."""

    at_most: bool
    name = "exhaustive"

    def cost(self, search: Search) -> Cost:
        n, k, each = search.n, search.k, search.game.cost_of(search.k)
        limit = search.ledger.budget.fits or min(DEFAULT_LIMIT.fits, DEFAULT_LIMIT.work / each)
        countless = min(k, n - k) > 64 or (self.at_most and k > 64)
        if countless or (fits := sum(math.comb(n, size) for size in self._sizes(k))) > limit:
            raise InputError(
                f"selector=exhaustive would try more than {limit:,.0f} subsets for k={k} of {n:,} "
                "rows: use selector=auto, or raise budget.fits."
            )
        return search.capped(fits, each)

    def picks(self, search: Search) -> Iterator[Picks]:
        best, each = -math.inf, search.game.cost_of(search.k)
        for size in self._sizes(search.k):
            for subsets in all_subsets(size, search.n, search.ledger.search_batch(each, size)):
                utilities = search.game(subsets)
                if utilities.max() > best:
                    best, rows = utilities.max(), subsets.take(np.array([utilities.argmax()])).rows
                    yield Picks(search.k).added(rows, self.name)
                if search.ledger.late:
                    return

    def _sizes(self, k: int) -> range:
        return range(k, -1 if self.at_most else k - 1, -1)
