"""The check: retrain without the 1, 2, 4, ... rows that most support a prediction, until it flips.

A number flips when it moves halfway to its query's target, or without one to the mean target.
"""

from dataclasses import dataclass, field

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Budget, Cost, Ledger
from dataworth.explanation.model import Model, margins, predictions

RANDOM_DRAWS = 5  # of as many rows as were removed last
USUAL_QUERIES, USUAL_WORK = 5, 60.0  # the most that are checked unasked, and their most work
TARGET_BINS = 10  # which stand in for classes among numbers


@dataclass
class Flip:
    """One query's check. A `lead` is the prediction's margin, or for a number the share of the
    way that it still has to go before it flips.
    """

    query: int
    removed: list[int] = field(default_factory=list)  # 0, 1, 2, 4, ...
    leads: list[float] = field(default_factory=list)
    fewest: int | None = None  # the first of `removed` that flipped it
    becomes: object = None  # the prediction without the last of `removed`
    random_leads: list[float] = field(default_factory=list)
    random_flips: int = 0


def cost_of(model: Model, queries: int) -> Cost:
    """The most that a check takes."""
    fits = queries * (int(np.log2(len(model.members))) + 1 + RANDOM_DRAWS)
    return Cost(fits, fits * model.cost(len(model.members)))


def usual_count(model: Model, budget: Budget) -> int:
    work = min(USUAL_WORK, budget.seconds or USUAL_WORK)
    return int(np.clip(work / cost_of(model, 1).work, 1, USUAL_QUERIES))


@dataclass(frozen=True, eq=False)
class Check:
    """`before` are the (queries, classes or 1) outputs of the model of all members.

    `model.queries.y` are the classes that `scores` are about, or the numbers to move toward.
    """

    model: Model
    before: Floats
    scores: Floats

    def run(self, queries: list[int], ledger: Ledger, rng: np.random.Generator) -> list[Flip]:
        flips = [Flip(query) for query in queries]
        ranked = {query: self._supporters(query) for query in queries}
        for flip in flips:
            self._note(flip, 0, self.before)
        size = 1
        while active := [f for f in flips if self._goes_on(f, ranked[f.query], size)]:
            removals = [ranked[flip.query][:size] for flip in active]
            for flip, rows, after in zip(
                active, removals, self._without(removals, ledger), strict=True
            ):
                self._note(flip, len(rows), after)
            size *= 2
        for flip in (flip for flip in flips if flip.removed[-1]):
            rows = ranked[flip.query][: flip.removed[-1]]
            draws = [self._random_like(rows, rng) for _ in range(RANDOM_DRAWS)]
            judged = [self._judge(flip.query, after) for after in self._without(draws, ledger)]
            flip.random_leads = [lead for lead, _ in judged]
            flip.random_flips = sum(flipped for _, flipped in judged)
        return flips

    def _supporters(self, query: int) -> Ints:
        """The rows that push toward the prediction, the strongest first; at most half of all."""
        predicted, y = predictions(self.before[query]), self.model.queries.y[query]
        toward = predicted == y if self.model.classes else predicted > y
        support = self.scores[query] * (1 if toward else -1)
        count = min(np.count_nonzero(support > 0), len(self.model.members) // 2)
        return np.argsort(-support, kind="stable")[:count]

    def _goes_on(self, flip: Flip, ranked: Ints, size: int) -> bool:
        if flip.fewest or flip.removed[-1] == len(ranked):
            return False
        return self.model.can_train(np.setdiff1d(self.model.members, ranked[:size]))

    def _without(self, removals: list[Ints], ledger: Ledger) -> Floats:
        kept = [np.setdiff1d(self.model.members, rows) for rows in removals]
        return self.model.outputs(kept, ledger)

    def _note(self, flip: Flip, removed: int, outputs: Floats) -> None:
        lead, flipped = self._judge(flip.query, outputs)
        flip.removed.append(removed)
        flip.leads.append(lead)
        flip.fewest = removed if flipped and removed else None
        flip.becomes = self.model.problem.data.spelt(predictions(outputs[[flip.query]])).item()

    def _judge(self, query: int, outputs: Floats) -> tuple[float, bool]:
        """The lead, and whether the prediction has flipped."""
        then, now = predictions(self.before[query]), predictions(outputs[query])
        if self.model.classes:
            return float(margins(outputs[query], then)), bool(now != then)
        way = (self.model.queries.y[query] - then) / 2
        lead = float(1 - (now - then) / way) if way else 1.0
        return lead, lead <= 0

    def _random_like(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """As many members of each class."""
        members, y = self.model.members, self.model.problem.data.pool.y
        if not self.model.classes:
            y = np.quantile(y[members], np.arange(1, TARGET_BINS) / TARGET_BINS).searchsorted(y)
        counts = zip(*np.unique(y[rows], return_counts=True), strict=True)
        return np.concatenate(
            [rng.choice(members[y[members] == label], count, False) for label, count in counts]
        )
