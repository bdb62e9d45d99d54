"""The rows of largest error early in training (Paul, Ganguli and Dziugaite, 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.budget import Cost
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.dynamics import Moment, errors_at, errors_cost
from dataworth.settings import Chance, Count, Fraction


@dataclass(frozen=True)
class El2n(Selector):
    """A row's score is the norm of its error after the share `at` of the epochs, over `runs` runs.

    The share `cutoff` with the highest scores comes last, as the paper advises for noisy labels.
    """

    at: Chance
    runs: Count
    cutoff: Fraction
    name = "el2n"

    @property
    def moments(self) -> list[Moment]:
        return [(self.at, run) for run in range(self.runs)]

    def cost(self, search: Search) -> Cost:
        return search.required(errors_cost(search.problem_for(self.name), self.moments), self.name)

    def picks(self, search: Search) -> Iterator[Picks]:
        errors = errors_at(search.problem_for(self.name), self.moments, search.ledger)
        scores = np.linalg.norm(errors, axis=1).mean(0, dtype=np.float64)
        order = search.candidates().best(scores, search.n, search.rng)
        skipped = min(int(self.cutoff * search.n), search.n - search.k)
        yield Picks(search.k).added(order[skipped:], self.name)
