"""`k=auto`: the smallest selection that does nearly as well as all rows.

It bisects a grid of sizes. Each selection is judged by rows that did not steer it, and those are
never the test rows.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np

from dataworth.arrays import Ints
from dataworth.budget import Cost, Ledger
from dataworth.selection.base import Search, Selector, final
from dataworth.selection.comparison import over_the_mean
from dataworth.selection.refits import Refits, Runs

SHARES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9)
STEPS = math.ceil(math.log2(len(SHARES) + 1))
STEP_SHARE = 0.5  # of a search's default budget. Of the user's caps, all steps share that much
SEEDS = 2
CAUTION = 0.5  # of a lead's half interval, which is about one standard error


class Attempt(TypedDict):
    share: float  # of the rows
    score: float
    all_rows: float
    enough: bool


@dataclass(frozen=True)
class Smallest:
    """`search` has the rows that steer, and `judge` scores subsets of the same pool on others."""

    selector: Selector
    search: Search
    judge: Refits
    tolerance: float  # a share of the score of all rows

    @cached_property
    def shares(self) -> list[float]:
        """Each leaves room beside the core, and for two rows of each class."""
        search, problem = self.search, self.search.problem
        least = max(len(search.core) + 1, 2 * problem.data.n_classes if problem else 1)
        by_size = {round(share * search.n): share for share in SHARES}
        return [share for size, share in by_size.items() if least <= size < search.n]

    @cached_property
    def typical_share(self) -> float:
        """The one to forecast by. Small sizes can cost most, as they are searched row by row."""
        some, ledger = self.shares[len(self.shares) // 8 :: 3] or [1.0], self.search.ledger
        work = np.array([self.selector.cost(self._step(share, ledger)).work for share in some])
        return some[int(np.where(work >= work.mean(), work, np.inf).argmin())]

    @property
    def cost(self) -> Cost:
        step, seeds = self._step(self.typical_share, self.search.ledger), self._seeds
        costs = [self.selector.cost(step), self.judge.cost(step.k, seeds, seeds)] * STEPS
        return Cost(*np.sum([*costs, self.judge.cost(step.n, seeds, seeds)], 0).tolist())

    def run(self, ledger: Ledger) -> list[Attempt]:
        """By size. If none is enough, only all rows are."""
        everyone, attempts = self._judged(self.search.everyone("k=auto"), ledger), []
        allowed, low, high = self.tolerance * abs(everyone.mean), 0, len(self.shares)
        while low < high:
            step = self._step(share := self.shares[middle := (low + high) // 2], ledger)
            picks = final(self.selector.keeping_core(step), step.given)
            if picks.partial:
                raise KeyboardInterrupt
            own = self._judged(picks.rows, ledger)
            lead = over_the_mean(own, everyone, own)
            # The first size to pass is apt to be a lucky one. But none need beat all rows.
            margin = min(CAUTION * (lead["gain"] - lead["low"]), allowed)
            enough = lead["gain"] - margin >= -allowed
            low, high = (low, middle) if enough else (middle + 1, high)
            attempts.append(
                Attempt(share=share, score=own.mean, all_rows=everyone.mean, enough=enough)
            )
        return sorted(attempts, key=lambda attempt: attempt["share"])

    @property
    def _seeds(self) -> int:
        return min(SEEDS, len(self.judge.seeds))

    def _judged(self, rows: Ints, ledger: Ledger) -> Runs:
        return Runs.joined([self.judge([rows], ledger, seed) for seed in range(self._seeds)])

    def _step(self, share: float, ledger: Ledger) -> Search:
        part = ledger.part(STEP_SHARE / STEPS if ledger.budget.capped else STEP_SHARE)
        return replace(self.search, k=max(round(share * self.search.n), 1), ledger=part)
