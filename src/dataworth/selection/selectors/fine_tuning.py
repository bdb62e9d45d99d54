"""What `selector=auto` does for a learner whose fits are too dear to search with."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import MAX_SEARCH_WORK, Budget, Cost
from dataworth.problem import Problem, checkpoints
from dataworth.selection.base import Picks, Search, Selector
from dataworth.valuation.base import Subject, scorer_of
from dataworth.valuation.driver import run
from dataworth.valuation.estimate import Estimate
from dataworth.valuation.on_data.influence import reading_cost


@dataclass(frozen=True)
class ByGradients(Selector):
    """For responses. The highest values alone are much alike, and may lack a whole kind of answer.

    So each validation row claims the distinct, helpful rows whose gradients are nearest to its own.
    """

    read: dict[Problem, Estimate] = field(default_factory=dict)  # once, for every k
    name = "auto"

    def cost(self, search: Search) -> Cost:
        return Cost(0, 0) if search.problem in self.read else reading_cost(_problem(search))

    def picks(self, search: Search) -> Iterator[Picks]:
        problem, (fits, work) = _problem(search), self.cost(search)
        if problem not in self.read:
            self.read[problem] = run(scorer_of("influence"), Subject(problem), Budget(), 0).estimate
            search.ledger.charge(int(fits), work)
        estimate = self.read[problem]
        values, distinct = estimate.values, problem.copies.distinct
        helpful = distinct[values[distinct] > 0]
        claims = (estimate.columns[name][helpful] for name in ("nearest_valid", "cosine"))
        rest = np.argsort(-values, kind="stable")
        picks = replace(Picks(search.k), copies=problem.copies).noted(
            "Each validation row took the rows whose gradients are nearest to its own, in "
            f"{checkpoints.named(problem)}."
        )
        yield picks.added(helpful[apportioned(*claims)], "gradients").added(rest, "filling")


def apportioned(claimants: Ints, cosines: Floats) -> Ints:
    """An order of rows, as D'Hondt's of seats: a claimant's r-th best counts cosine² / r."""
    order = np.lexsort((-cosines, claimants))
    ranks = 1 + np.arange(len(order)) - claimants[order].searchsorted(claimants[order])
    return order[np.argsort(-(cosines[order] ** 2) / ranks, kind="stable")]


@dataclass(frozen=True)
class ByStandIn(Selector):
    """For labels: the usual search, with a linear model on the pretrained network's features."""

    selector: Selector
    name = "auto"
    keeps_core = True

    def cost(self, search: Search) -> Cost:
        problem = _problem(search)
        rows = len(problem.data.pool) + len(problem.data.valid or ())
        return Cost(0, MAX_SEARCH_WORK + float(problem.trainer.cost(np.array([0]), rows)[0]))

    def picks(self, search: Search) -> Iterator[Picks]:
        linear = replace(search, subject=_problem(search).with_learner("auto"))
        for picks in self.selector.picks(linear):
            yield picks.noted("A linear model on the network's own features made the search.")


def without_fine_tunings(auto: Selector, problem: Problem) -> Selector:
    return ByStandIn(auto) if problem.data.has_labels else ByGradients()


def _problem(search: Search) -> Problem:
    assert search.problem is not None
    return search.problem
