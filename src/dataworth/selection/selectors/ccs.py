"""Coverage-centric coreset selection (Zheng, Liu, Lai and Prakash, 2023), by Algorithm 1."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Cost
from dataworth.data.neighbours import sample
from dataworth.problem import Problem
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.dynamics import Moment, errors_at, errors_cost
from dataworth.settings import Count, Fraction

CUTOFFS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)  # the range of the paper's best
MOMENTS: list[Moment] = [(share, 0) for share in (0.1, 0.3, 0.6, 1.0)]


@dataclass(frozen=True)
class Ccs(Selector):
    """Drops the share `cutoff` of hardest rows, and draws evenly from `strata` bands of the rest.

    Rows are scored by the area under their margin. With no `cutoff`, the validation rows choose it.
    """

    cutoff: Fraction | None
    strata: Count
    name = "ccs"

    def cost(self, search: Search) -> Cost:
        fits, work = errors_cost(search.problem_for(self.name), MOMENTS)
        trials = len(cutoffs) if len(cutoffs := self._cutoffs(search)) > 1 else 0
        cost = Cost(fits + trials, work + trials * search.game.cost_of(search.k))
        return search.required(cost, self.name)

    def picks(self, search: Search) -> Iterator[Picks]:
        problem, k, rng = search.problem_for(self.name), search.k, search.rng
        margins = _margins(problem, errors_at(problem, MOMENTS, search.ledger))
        hardest_first, cutoffs = (
            search.candidates().best(-margins, search.n, rng),
            self._cutoffs(search),
        )
        remaining = (hardest_first[dropped:] for dropped in cutoffs)
        subsets = [rows[stratified(margins[rows], k, self.strata, rng)] for rows in remaining]
        best = int(search.game(subsets).argmax()) if len(subsets) > 1 else 0
        note = f"ccs left out the {cutoffs[best]:,} hardest rows."
        yield Picks(k).added(subsets[best], self.name).noted(note)

    def _cutoffs(self, search: Search) -> list[int]:
        """In rows."""
        shares = CUTOFFS if self.cutoff is None else [self.cutoff]
        return sorted({min(int(share * search.n), search.n - search.k) for share in shares})


def stratified(scores: Floats, k: int, strata: int, rng: np.random.Generator) -> Ints:
    """k positions, equally many from each band of equal width. Small bands pass on their rest."""
    edges = np.linspace(scores.min(), scores.max(), strata + 1)[1:-1]
    band = edges.searchsorted(scores, "right")
    bands = sorted((np.flatnonzero(band == each) for each in np.unique(band)), key=len)
    chosen = np.zeros(0, np.int64)
    for done, members in enumerate(bands):
        chosen = np.append(chosen, sample(members, (k - len(chosen)) // (len(bands) - done), rng))
    return chosen


def _margins(problem: Problem, errors: Floats) -> Floats:
    """(n,) the mean lead of the label's probability over the next. For numbers, minus the error."""
    if not problem.data.n_classes:
        return -abs(errors[:, 0]).mean(0, dtype=np.float64)
    # The label's error is the only negative one, and the others are their classes' probabilities.
    return (1 + errors.min(1) - errors.max(1)).mean(0, dtype=np.float64)
