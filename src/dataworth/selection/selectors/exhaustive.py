"""The optimum of a small game, by trying every subset."""

import math

import numpy as np

from dataworth.errors import InputError
from dataworth.selection.meter import Cost, cost_of
from dataworth.selection.base import Search
from dataworth.valuation.semivalue.sampling import all_subsets

MOST = Cost(fits=5_000_000, seconds=600)  # unless budget.fits allows more


def subsets_to_try(n: int, k: int, at_most: bool) -> float:
    if min(k, n - k) > 64 or (at_most and k > 64):
        return math.inf
    return min(sum(math.comb(n, size) for size in range(0 if at_most else k, k + 1)), 1e300)


def exhaustive(search: Search, at_most: bool) -> None:
    """`at_most` gives OPT_k of equation (3). Among equals, a larger subset wins."""
    n, k, meter, cost = search.n, search.k, search.meter, cost_of(search.game, search.k)
    limit = meter.budget.fits or min(MOST.fits, MOST.seconds / cost)
    if subsets_to_try(n, k, at_most) > limit:
        raise InputError(
            f"selector=exhaustive would try more than {limit:,.0f} subsets for k={k} of {n:,} "
            "rows: use selector=auto, or raise budget.fits."
        )
    best = -math.inf
    for size in range(k, -1 if at_most else k - 1, -1):
        for subsets in all_subsets(size, n, meter.batch(cost, size)):
            utilities = search.game(subsets)
            if utilities.max() > best:
                best, search.stages = utilities.max(), {}
                search.add(subsets.take(np.array([utilities.argmax()])).rows, "exhaustive")
            if meter.late:
                return
