"""Class-wise Shapley (Schoch, Xu and Ji): a row's Shapley value among the rows of its class.

For class c a model scores a * exp(b), where a and b are the shares of all validation rows that it
gets right inside and outside c. The class's rows join a context: a uniform subset of the other
rows that has each of their classes. A value is the mean over contexts.

As in the semivalue engine, each fit informs every row of the class. Subsets come in groups of one
size and one context. Only their differences are used, so the context's noise cancels.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import binom

from dataworth.arrays import Bools, Floats, Ints
from dataworth.budget import Budget, Cost, Ledger, Metered
from dataworth.games import Subsets
from dataworth.problem import Problem
from dataworth.valuation.base import DataScorer, Meaning, Subject
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.semivalue.engine import MAX_EXACT_WORK
from dataworth.valuation.semivalue.sampling import draw_sizes, draw_subsets
from dataworth.valuation.semivalue.surrogate import Surrogate
from dataworth.valuation.semivalue.terms import Terms

if TYPE_CHECKING:
    from torch import Tensor

    from dataworth.training.metrics import Targets

MAX_CLASSES = 100  # each has a game of its own
GROUP = 6  # subsets that share a context
GROUP_FITS = GROUP + 0.5  # every other group brings a fit of the whole class
MIN_GROUPS, FIRST_GROUPS, SETTLED_GROUPS = 4, 24, 90
UNGUIDED = 0.15  # the share of draws that ignores the measured spread, so that no size is starved
BORROWED = 100  # groups, at which a row's low variance is raised halfway to its class's mean


@dataclass(frozen=True)
class Classwise(DataScorer):
    """With `normalize`, a class's values add up to the full model's a."""

    normalize: bool
    name = "classwise"
    max_players = 50_000
    takes_weights = True

    def requirement(self, problem: Problem) -> str | None:
        return None if problem.data.n_classes else "classes"

    def objection(self, subject: Subject) -> str | None:
        if subject.problem and (classes := subject.problem.data.n_classes) > MAX_CLASSES:
            return f"takes up to {MAX_CLASSES} classes, not {classes:,}"
        return super().objection(subject)

    def meaning(self, problem: Problem) -> Meaning:
        return Meaning(problem.learner_name, "class-wise accuracy")

    def fit_cost(self, problem: Problem) -> float:
        trainer, scored, members = problem.validation_folds[0]
        cost = trainer.cost(np.array([len(members) // 2 + 1]), len(scored))[0]
        return float(cost) * problem.config.repeats

    def cost(self, subject: Subject, budget: Budget) -> Cost:
        assert subject.problem is not None
        cap = budget.sampling_cap(each := self.fit_cost(subject.problem))
        fits = min(cap.fits, cap.work / each)
        return Cost(fits, fits * each)

    def estimates(self, problem: Problem, ledger: Ledger, rng: np.random.Generator) -> Estimates:
        n, folds = len(problem.data.pool), len(problem.validation_folds)
        parts = list(_classes_of_folds(problem))
        streams = {
            place: _ClassGame(part, account).estimates(child, self.normalize)
            for place, (part, account, child) in enumerate(
                zip(parts, ledger.split(len(parts) or 1), rng.spawn(len(parts)), strict=False)
            )
        }
        unscored = n - len({row for part in parts for row in part.rows.tolist()})
        note = f"{unscored:,} rows have the value 0, as no validation row has their class."
        latest: dict[int, Estimate] = {}
        while streams:
            for place in list(streams):
                if (estimate := next(streams[place], False)) is False:
                    del streams[place]
                    continue
                if isinstance(estimate, Estimate):
                    latest[place] = estimate
                if len(latest) < len(parts):
                    yield None
                    continue
                values, variance = np.zeros((2, n))
                for key, own in latest.items():
                    values[parts[key].rows] += own.values / folds
                    variance[parts[key].rows] += np.square(own.stderr / folds)
                complete = all(own.complete for own in latest.values())
                settled = all(own.settled for own in latest.values())
                yield Estimate(values, variance**0.5, complete, settled, note if unscored else None)
        if not parts:
            yield Estimate.without_error(np.zeros(n), note)


@dataclass(frozen=True, eq=False)
class _Part:
    """One class of one fold."""

    problem: Problem  # the fold's
    label: int
    rows: Ints  # of the class, in the whole pool
    controls: Floats | None


def _classes_of_folds(problem: Problem) -> Iterator[_Part]:
    for trainer, scored, members in problem.validation_folds:
        fold = problem
        if problem.data.valid is None:  # so that the fold's classes share one trainer
            fold = problem.with_data(replace(problem.data, pool=trainer.pool, valid=scored))
        controls = fold.with_metric("accuracy").game.players.control_features()
        for label in np.intersect1d(trainer.pool.y, scored.counted().y).tolist():
            inside = trainer.pool.y == label
            yield _Part(
                fold, label, members[inside], None if controls is None else controls[inside]
            )


def _score(label: int, weighted: bool, outputs: "Tensor", targets: "Targets") -> "Tensor":
    """a * exp(b) for each model, or a alone."""
    from dataworth.training.metrics import Targets, accuracy

    inside = (targets.y == label).nonzero()[:, 0]
    weights = None if targets.weights is None else targets.weights[inside]
    own = Targets(targets.y[inside], targets.classes, weights=weights)
    in_class = accuracy(outputs[..., inside], own) * own.total / targets.total
    return in_class * (accuracy(outputs, targets) - in_class).exp() if weighted else in_class


class _ClassGame:
    """The values of one part's rows. With none of them in it, a subset scores 0."""

    def __init__(self, part: _Part, ledger: Ledger) -> None:
        self.part, self.ledger, self.y = part, ledger, part.problem.data.pool.y
        self.inside, self.n = self.y == part.label, len(part.rows)
        self.game, self.terms = self._game(weighted=True), Terms(np.full(self.n, 1 / self.n))
        self.costs = self.game.cost(np.arange(self.n + 1) + (len(self.y) - self.n) // 2)

    def estimates(self, rng: np.random.Generator, normalize: bool) -> Estimates:
        exact = self._enumerable(spare=normalize)
        if not exact:
            self.ledger.require(int(MIN_GROUPS * GROUP_FITS) + normalize, Classwise.name)
        target = self._game(weighted=False)([np.arange(len(self.y))])[0] if normalize else None
        for step in self._exact() if exact else self._sampled(rng):
            yield step and _assembled(*step, target)

    def _game(self, weighted: bool) -> Metered:
        from dataworth.training.metrics import Metric

        label = self.part.label
        name = f"{'class-wise' if weighted else 'in-class'} accuracy of class {label}"
        metric = Metric(name, partial(_score, label, weighted), "classification")
        return Metered(self.part.problem.with_metric(metric).game, self.ledger)

    def _enumerable(self, spare: int) -> bool:
        if len(self.y) > 24:
            return False
        fits = math.prod(2**count - 1 for count in np.bincount(self.y).tolist() if count) + spare
        ledger, cost = self.ledger, self.costs[self.n // 2]
        uncapped = MAX_EXACT_WORK / ledger.folds
        limit = ledger.seconds_allowed / 2 if ledger.budget.capped else uncapped
        cheap = fits * cost <= limit or fits <= MIN_GROUPS * GROUP_FITS
        return fits <= ledger.cap.fits and cheap

    def _exact(self) -> Iterator[tuple[Estimate, float, float] | None]:
        size, total = len(self.y), np.zeros(self.n)
        batch = self.game.batch(self.costs[self.n // 2], size)
        for start in range(0, 2**size, batch):
            codes = np.arange(start, min(start + batch, 2**size))
            masks = (codes[:, None] >> np.arange(size)) & 1 > 0
            masks = masks[np.all([masks[:, self.y == c].any(1) for c in np.unique(self.y)], 0)]
            subsets = Subsets.from_masks(masks[:, self.inside])
            total += self.terms.total(subsets, self.game(masks) / binom(self.n, subsets.sizes))
            yield None
        total /= math.prod(2**k - 1 for k in np.bincount(self.y[~self.inside]).tolist() if k)
        yield Estimate.without_error(total - total.mean()), total.sum(), 0.0

    def _sampled(self, rng: np.random.Generator) -> Iterator[tuple[Estimate, float, float]]:
        """Each row's difference from the class's mean value; the class's total, and its error."""
        n, cost, ledger = self.n, self.costs[self.n // 2], self.ledger
        surrogate = Surrogate(n, (0, 0), None, None, self.part.controls) if n > 1 else None
        (total, squares), mass, drawn, wholes = np.zeros((2, n)), 0.0, 0, np.zeros(0)
        while True:
            fits = min(self.game.batch(cost, len(self.y)), ledger.seconds_allowed / cost / 3)
            groups = max(min(fits / GROUP_FITS, max(FIRST_GROUPS, drawn)), MIN_GROUPS)
            if (groups := int(min(groups, ledger.left(cost) / GROUP_FITS))) < 2 and drawn:
                return
            groups = groups if drawn else max(groups, MIN_GROUPS)
            whole = self._contexts(groups // 2, rng) | self.inside
            weight = (drawn + groups / 2) ** 0.3  # later batches have a better surrogate and law
            if surrogate:
                terms, utilities = self._batch(surrogate, groups, whole, rng)
                total += weight * terms.sum(0)
                squares += weight**2 * groups * terms.var(0, ddof=1)
            else:
                utilities = self.game(whole)
            wholes = np.append(wholes, utilities)
            drawn, mass = drawn + groups, mass + weight * groups
            raised = BORROWED / (BORROWED + drawn) * np.maximum(squares.mean() - squares, 0)
            stderr, settled = np.sqrt(squares + raised) / mass, drawn >= SETTLED_GROUPS
            error = wholes.std(ddof=1) / len(wholes) ** 0.5
            yield Estimate(total / mass, stderr, settled=settled), wholes.mean(), error

    def _batch(
        self, surrogate: Surrogate, groups: int, whole: Bools, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """(groups, n) unbiased terms, and the utilities of `whole`. The surrogate then learns."""
        law = self._law(surrogate)
        sizes, gaps = draw_sizes(law, groups, rng), self.terms.inside - self.terms.outside
        subsets = draw_subsets(sizes.repeat(GROUP), self.n, rng)
        present = subsets.matrix.toarray() > 0
        masks = self._contexts(groups, rng).repeat(GROUP, 0)
        masks[:, self.inside] = present
        utilities, of_whole = np.split(self.game(np.vstack([masks, whole])), [len(masks)])
        remainders = surrogate.remainders(subsets, utilities).reshape(groups, GROUP)
        # Each less the mean of its group's others, which is independent of its own rows.
        remainders = (remainders - remainders.mean(1, keepdims=True)) * GROUP / (GROUP - 1)
        terms = np.einsum("gs,gsn->gn", remainders, present.reshape(groups, GROUP, self.n))
        terms *= (gaps[sizes] / law[sizes] / GROUP)[:, None]
        terms += surrogate.semivalue(self.terms.inside * (law > 0), self.terms.outside * (law > 0))
        surrogate.learn(subsets, remainders.ravel())
        surrogate.measure(subsets.sizes, remainders.ravel())
        return terms, of_whole

    def _law(self, surrogate: Surrogate) -> Floats:
        """The probability of each size. None is drawn of no rows, or of the whole class."""
        plain = self.terms.norm / np.sqrt(self.costs)
        plain[[0, -1]] = 0
        # Spreads move in steps, so that another machine's rounding seldom changes what is drawn.
        steps = np.round(1.5 * np.log2(surrogate.variance[surrogate.band] + 1e-20))
        guided = plain * 2 ** (steps / 3)
        return UNGUIDED * plain / plain.sum() + (1 - UNGUIDED) * guided / guided.sum()

    def _contexts(self, count: int, rng: np.random.Generator) -> Bools:
        """(count, pool) masks of the other classes' rows, each uniform if none is empty."""
        masks = np.zeros((count, len(self.y)), bool)
        for label in np.unique(self.y[~self.inside]):
            rows = np.flatnonzero(self.y == label)
            chosen = np.zeros((count, len(rows)), bool)
            while (empty := ~chosen.any(1)).any():
                chosen[empty] = rng.integers(2, size=(empty.sum(), len(rows)), dtype=bool)
            masks[:, rows] = chosen
        return masks


def _assembled(differences: Estimate, total: float, error: float, target: float | None) -> Estimate:
    """Values that add up to `total`, which has the standard `error`, or else to `target`."""
    n = len(differences.values)
    if target is None or total == 0:
        values, stderr = differences.values + total / n, np.hypot(differences.stderr, error / n)
        return replace(differences, values=values, stderr=stderr)
    stderr = np.hypot(differences.stderr, differences.values * error / total) * target / total
    return replace(differences, values=(differences.values / total + 1 / n) * target, stderr=stderr)
