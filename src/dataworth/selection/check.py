"""A selection beside the alternatives, each retrained and scored on rows that played no part."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypedDict

import numpy as np

from dataworth.arrays import Ints
from dataworth.budget import PLANNED_SHARE, Cost, Ledger
from dataworth.errors import InputError
from dataworth.selection.base import Picks, Search
from dataworth.selection.comparison import Lead, Worth, over_a_random_subset, over_the_mean, worth
from dataworth.selection.embedding import Embedding
from dataworth.selection.refits import FRESH, Refits, Runs
from dataworth.selection.scores import MIN_SCORER_FITS, NOISE, scores, typical_cost
from dataworth.valuation.base import GameScorer, Scorer, scorer_of

MIN_WORK, FULL_FITS = 6.0, 6  # a check may cost the more of these seconds and fits on all rows
SEED_SHARE, DRAW_SHARE, CURVE_SHARE, ALL_ROWS_SHARE = 0.1, 0.4, 0.3, 0.2  # of that
MIN_DRAWS, MAX_DRAWS, MAX_CURVE_DRAWS = 5, 30, 8  # random subsets of one size
BASELINE_SHARE = 0.4  # what the top-k baseline may spend, relative to the selection's budget
CHEAP_BASELINE_WORK = 1.0


class Line(TypedDict):
    subset: str
    rows: int
    fits: int  # that went into choosing it
    valid: float | None
    test: float | None
    spread: float | None  # the standard deviation between random subsets


class Comparison(TypedDict, total=False):
    random: Lead  # over a random subset of as many rows
    all_rows: Lead
    worth: Worth
    random_curve: list[tuple[int, float]]  # sizes, and the mean score of random rows
    seeds: int  # 1 if they changed nothing
    draws: int


@dataclass
class Outcome:
    lines: list[Line]  # the selection's first, and then that of random rows
    comparison: Comparison
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Check:
    """Its numbers of seeds and subsets follow from modelled cost. A `brief` one has two lines."""

    search: Search
    baseline: Scorer | None = None
    brief: bool = False

    @cached_property
    def refits(self) -> Refits:
        return Refits(self.search.subject)

    @cached_property
    def allowance(self) -> float:
        work = max(MIN_WORK, FULL_FITS * self.refits.cost(self.search.n).work)
        return min(work, PLANNED_SHARE * (self.search.ledger.budget.seconds or math.inf) / 2)

    def _count(self, share: float, size: int, least: int, most: int) -> int:
        each = self.refits.cost(size, seeds=0).work
        return int(min(max(share * self.allowance / each, least), most))

    @property
    def seeds(self) -> int:
        return self._count(SEED_SHARE, self.search.k, 2, len(self.refits.seeds))

    @property
    def draws(self) -> int:
        return self._count(DRAW_SHARE, self.search.k, MIN_DRAWS, MAX_DRAWS)

    @property
    def has_all_rows(self) -> bool:
        return self.search.listable and not self.brief

    @property
    def all_rows_seeds(self) -> int:
        return self._count(ALL_ROWS_SHARE, self.search.n, 1, self.seeds)

    @property
    def curve_draws(self) -> dict[int, int]:
        """How many random subsets of each other size show what the selection is worth."""
        search = self.search
        if self.brief or self.refits.role != "test":
            return {}
        doubled = (round(search.k * 2.0**step) for step in range(-2, 40) if step)
        sizes = sorted({s for s in doubled if max(len(search.core), 1) < s < 0.75 * search.n})
        return {s: self._count(CURVE_SHARE / len(sizes), s, 1, MAX_CURVE_DRAWS) for s in sizes}

    @property
    def cost(self) -> Cost:
        search, refits = self.search, self.refits
        costs = [refits.cost(search.k, self.seeds + self.draws, 2 * self.seeds)]
        costs += [refits.cost(size, draws) for size, draws in self.curve_draws.items()]
        if self.has_all_rows:
            costs.append(refits.cost(search.n, self.all_rows_seeds, self.all_rows_seeds))
        if self._scorer and not self._baseline_is_futile:
            costs += [self._baseline_cost, refits.cost(search.k)]
        return Cost(*np.sum(costs, 0).tolist())

    def run(self, picks: Picks, name: str, ledger: Ledger) -> Outcome:
        """`ledger` pays, and not the search's."""
        refits, k = self.refits, self.search.k
        fresh = replace(self.search, ledger=ledger, rng=self.search.rng.spawn(1 + FRESH)[-1])
        own = self._on_each_seed(picks.rows, self.seeds, ledger)
        drawn, seeds = random_subsets(fresh, k, self.draws), min(len(own), self.draws)
        random = Runs.joined([refits(drawn[s::seeds], ledger, s) for s in range(seeds)])
        lines = [self._line(name, len(picks.rows), own, self.search.ledger.fits)]
        lines.append(self._line("random", k, random))
        lines[1]["spread"] = round(random.variance**0.5, 12)
        lead = over_a_random_subset(own, random)
        seeds = len(own) if np.ptp(own.scores) or np.ptp(own.deviations, 0).any() else 1
        outcome = Outcome(lines, Comparison(random=lead, seeds=seeds, draws=len(random)))
        self._add_top_k(outcome, fresh)
        if self.has_all_rows:
            self._add_all_rows(outcome, fresh, own, random)
        if (best := self.search.optimum()) is not None:
            lines.append(Line(subset="optimum", rows=k, fits=0, valid=best, test=None, spread=None))
        return outcome

    def _on_each_seed(self, rows: Ints, seeds: int, ledger: Ledger) -> Runs:
        return Runs.joined([self.refits([rows], ledger, seed) for seed in range(seeds)])

    def _add_all_rows(self, outcome: Outcome, fresh: Search, own: Runs, random: Runs) -> None:
        n, ledger, comparison = fresh.n, fresh.ledger, outcome.comparison
        everyone = self._on_each_seed(np.arange(n), self.all_rows_seeds, ledger)
        outcome.lines.append(self._line("all rows", n, everyone))
        comparison["all_rows"] = over_the_mean(own, everyone, own)
        if self.refits.role == "test":
            curve = {n: everyone, fresh.k: random}
            for seed, (size, draws) in enumerate(self.curve_draws.items()):
                curve[size] = self.refits(random_subsets(fresh, size, draws), ledger, seed)
            comparison["worth"] = worth(own, curve, fresh.k)
            comparison["random_curve"] = [(size, curve[size].mean) for size in sorted(curve)]

    def _line(self, subset: str, rows: int, runs: Runs, fits: int = 0) -> Line:
        valid = None if np.isnan(runs.valid).any() else float(runs.valid.mean())
        test = runs.mean if self.refits.role == "test" else None
        return Line(subset=subset, rows=rows, fits=fits, valid=valid, test=test, spread=None)

    @cached_property
    def _scorer(self) -> Scorer | None:
        search, problem = self.search, self.search.problem
        if self.brief or isinstance(search.subject, Embedding):
            return None
        if self.baseline and problem and search.n > self.baseline.max_useful_players:
            return scorer_of("knn_shapley", balanced=problem.metric.class_balanced)
        return self.baseline

    @property
    def _baseline_cost(self) -> Cost:
        if not isinstance(self._scorer, GameScorer):
            return Cost(0, 0)
        each, part = typical_cost(self.search.game), self.search.ledger.part(BASELINE_SHARE)
        fits = max(part.affordable(each), 1 if part.budget.fits else MIN_SCORER_FITS)
        return Cost(fits, fits * each)

    @property
    def _baseline_is_futile(self) -> bool:
        """With fewer fits than rows, sampled scores are noise that is not worth waiting for."""
        fits, work = self._baseline_cost
        return bool(self.search.problem) and fits < self.search.n and work > CHEAP_BASELINE_WORK

    def _add_top_k(self, outcome: Outcome, fresh: Search) -> None:
        if (scorer := self._scorer) is None:
            return
        if self._baseline_is_futile:
            outcome.notes.append(
                f"Top-k by {scorer.name} was left out, as the scores that the check can afford "
                "would be noise. baseline=effects takes far fewer fits."
            )
            return
        ranked = replace(fresh, ledger=fresh.ledger.part(BASELINE_SHARE))
        try:
            scored = scores(ranked, scorer, parts=1)
        except InputError as refusal:  # which must not cost the selection
            outcome.notes.append(f"The top-k baseline was left out. {refusal}")
            return
        best = fresh.given.added(scored.best(fresh.k, fresh.rng), "top-k").rows
        name = f"top-k by {scorer.name}" + " (mostly noise)" * (NOISE in scored.notes)
        runs = self.refits([best], fresh.ledger)
        outcome.lines.append(self._line(name, len(best), runs, ranked.ledger.fits))


def random_subsets(search: Search, size: int, count: int) -> list[Ints]:
    """Each has the search's core, as the selection does."""
    rest, room = search.candidates(search.core), size - len(search.core)
    return [np.append(search.core, rest.draw(room, search.rng)) for _ in range(count)]
