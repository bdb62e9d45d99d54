"""What `selector=auto` does for a learner whose fits are too dear to search with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dataworth.budget import MAX_SEARCH_WORK, Budget, Cost
from dataworth.problem import Problem
from dataworth.selection.base import Picks, Search, Selector
from dataworth.valuation.base import Subject, scorer_of, settle
from dataworth.valuation.driver import run


@dataclass(frozen=True)
class ByGradients(Selector):
    """The distinct rows of the highest influence, for rows that have only a loss."""

    name = "auto"

    def cost(self, search: Search) -> Cost:
        subject = Subject(search.problem)
        return settle(scorer_of("influence"), subject, Budget())[0].cost(subject, Budget()) or Cost(
            0, 0
        )

    def picks(self, search: Search) -> Iterator[Picks]:
        problem, cost = search.problem_for(self.name), self.cost(search)
        estimate = run(scorer_of("influence"), Subject(problem), Budget(), 0).estimate
        search.ledger.charge(int(cost.fits), cost.work)
        order = np.argsort(-estimate.values, kind="stable")
        picks = replace(Picks(search.k), copies=problem.copies).noted(estimate.note or "")
        yield picks.added(order[np.isin(order, problem.copies.distinct)], "gradients").added(
            order, "copy"
        )


@dataclass(frozen=True)
class ByStandIn(Selector):
    """The usual search, with a linear model on the pretrained network's features."""

    selector: Selector
    name = "auto"
    keeps_core = True

    def cost(self, search: Search) -> Cost:
        problem = search.problem_for(self.name)
        rows = len(problem.data.pool) + len(problem.data.valid or ())
        return Cost(0, MAX_SEARCH_WORK + float(problem.trainer.cost(np.array([0]), rows)[0]))

    def picks(self, search: Search) -> Iterator[Picks]:
        linear = replace(search, subject=search.problem_for(self.name).with_learner("auto"))
        for picks in self.selector.picks(linear):
            yield picks.noted("A linear model on the network's own features made the search.")


def without_fine_tunings(auto: Selector, problem: Problem) -> Selector:
    return ByStandIn(auto) if problem.data.has_labels else ByGradients()
