"""A selection made many rows at a time: its plan, its cost and its course."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Cost, Metered
from dataworth.data.neighbours import sample
from dataworth.problem import Problem
from dataworth.selection import growth
from dataworth.selection.base import Picks, Search, Step, final
from dataworth.selection.finalists import RANDOM_RIVALS, best_of, validation_differs
from dataworth.selection.signals import difficulty, difficulty_cost, fit_cost
from dataworth.selection.steps import initial_cover
from dataworth.selection.surrogate import smoothed
from dataworth.selection.trust import MIN_JUDGED_ROWS, keeps_most

MIN_CANDIDATES, CANDIDATES_PER_PICK = 20_000, 10  # of a large pool, which each round predicts
START_WINDOW, EASY_WINDOW = 0.85, 0.5  # the easiest shares of each class, which two covers take
MIN_JUDGES, MAX_JUDGES, JUDGES_SHARE = 100, 2000, 0.2  # of the rows that are not chosen
FINALISTS = 3 + RANDOM_RIVALS


@dataclass(frozen=True)
class Batches:
    search: Search
    problem: Problem
    sizes: Ints  # see `round_sizes`
    cost: Cost  # but for steering, as only the run shows whether that is needed

    @classmethod
    def planned(cls, search: Search, rounds: int, spent: Cost) -> "Batches | None":
        """With as many of the `rounds` as the search can afford beside `spent`, if any."""
        problem, given, most = search.problem, len(search.core), search.allowance
        assert problem is not None
        candidates = min(len(problem.copies.distinct), _most_candidates(search))
        if candidates < max(MIN_JUDGED_ROWS, search.k + 1):
            return None
        fixed = [difficulty_cost(problem), _finalists_cost(search, problem)]
        for count in range(rounds, 0, -1):
            classes = problem.data.n_classes
            sizes = growth.round_sizes(given, search.k, candidates - given, classes, count)
            fits, work = np.sum([*fixed, fit_cost(problem, sizes[:-1], candidates)], 0).tolist()
            if len(sizes) > 1 and spent.fits + fits <= most.fits and spent.work + work <= most.work:
                return cls(search, problem, sizes, Cost(fits, work))
        return None

    def picks(self, cover: Picks, tiers: list[Ints]) -> Step:
        """The best of a grown selection and its rivals.

        `tiers` are the rows that are trusted and distinct, trusted, distinct, and all.

        A model that barely trains learns more from a cover, or from easy rows, than from hard ones.
        """
        search, problem, ledger = self.search, self.problem, self.search.ledger
        given, losses = replace(cover, stages=search.given.stages), difficulty(problem, ledger)
        game, barred = search.game if problem.data.valid else None, None
        if len(judges := self._judges(cover)):
            game = Metered(problem.with_valid(problem.data.pool[judges]).game, ledger)
            leader = problem.copies.leader
            barred = np.flatnonzero(np.isin(leader, leader[judges]))
            tiers = [*(np.setdiff1d(tier, barred) for tier in tiers), tiers[-1]]
            cover = initial_cover(search, given, tiers, "core", search.k)

        def easy_cover(window: float, stage: str, size: int) -> Picks:
            easiest = _easiest(search, tiers[0], losses, window)
            return initial_cover(search, given, [easiest, *tiers], stage, size)

        start, among = easy_cover(START_WINDOW, "core", self.sizes[0]), self._candidates(tiers)

        def grown(gains: growth.Gains, stage: str) -> Step:
            picks = start
            for picks in growth.grow(search, start, among, gains, self.sizes[1:], stage):
                yield picks.added(cover.rows, "core")
            return picks.added(cover.rows, "core")

        best = yield from grown(growth.reducible_loss(problem, among, ledger), "batch")
        if game is not None and not ledger.late:
            rivals = [cover, easy_cover(EASY_WINDOW, "easy", search.k)]
            if steering := self._steering():
                gains, game = growth.effects_on_validation(steering[0], among, ledger), steering[1]
                rivals.append(final(grown(gains, "steered"), cover))
            yield (best := best_of(search, game, best, rivals, barred))
        return best

    def _judges(self, cover: Picks) -> Ints:
        """Pool rows that stand in for missing validation rows, and that no finalist takes.

        Folds would not do, as they would judge rows by the labels that chose them.
        """
        search, data = self.search, self.problem.data
        if not (count := _judge_count(search, self.problem)):
            return np.zeros(0, np.int64)
        needed = cover.rows[: len(search.core) + data.n_classes]  # a row of each class
        leader = self.problem.copies.leader
        spare = np.setdiff1d(
            self.problem.copies.distinct, np.flatnonzero(np.isin(leader, leader[needed]))
        )
        judges = sample(spare, count, search.rng)
        varied = not data.has_labels or np.unique(data.pool[judges].counted().y).size > 1
        return judges if varied else judges[:0]

    def _candidates(self, tiers: list[Ints]) -> Ints:
        """Gains keep wrong labels out by themselves, until most of the rows must be taken."""
        among = tiers[0] if keeps_most(self.search) else tiers[2]
        if (weights := self.problem.data.pool.weights) is not None:
            among = among[weights[among] > 0]
        return sample(among, _most_candidates(self.search), self.search.rng)

    def _steering(self) -> tuple[Problem, Metered] | None:
        """Two thirds of the validation rows to steer by and a third to judge by, where needed."""
        search, problem, ledger = self.search, self.problem, self.search.ledger
        if (valid := problem.data.valid) is None or not validation_differs(search, problem):
            return None
        judges = np.zeros(len(valid), bool)
        judges[np.lexsort((search.rng.random(len(valid)), valid.y))[::3]] = True
        if not all(np.unique(valid[side].counted().y).size > 1 for side in (judges, ~judges)):
            return None
        steering = smoothed(problem.with_valid(valid[~judges]))
        fits, work = _finalists_cost(search, problem)
        fits, work = fits + len(self.sizes), work + growth.effects_cost(steering, self.sizes[:-1])
        most = search.allowance
        if ledger.fits + fits > most.fits or not ledger.work + work < most.work:
            return None
        ledger.expected_work = max(ledger.expected_work, ledger.work + work)
        return steering, Metered(problem.with_valid(valid[judges]).game, ledger)


def _most_candidates(search: Search) -> int:
    return max(MIN_CANDIDATES, CANDIDATES_PER_PICK * search.k)


def _judge_count(search: Search, problem: Problem) -> int:
    count = min(int(JUDGES_SHARE * (len(problem.copies.distinct) - search.k)), MAX_JUDGES)
    wanted = problem.data.valid is None and not keeps_most(search)
    return count if wanted and count >= MIN_JUDGES else 0


def _finalists_cost(search: Search, problem: Problem) -> Cost:
    if problem.data.valid is None:
        judges = _judge_count(search, problem)
        return fit_cost(problem, [search.k] * FINALISTS, judges) if judges else Cost(0, 0)
    return Cost(FINALISTS, FINALISTS * search.game.cost_of(search.k))


def _easiest(search: Search, rows: Ints, losses: Floats, share: float) -> Ints:
    """This share of each class of `rows`."""
    assert search.rows is not None
    rows = rows[np.argsort(losses[rows], kind="stable")]
    labels = search.rows.y[rows]
    classes = (rows[labels == label] for label in np.unique(labels))
    easiest = [members[: math.ceil(share * len(members))] for members in classes]
    return np.sort(np.concatenate([rows[:0], *easiest]))
