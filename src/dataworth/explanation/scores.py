"""Each row's mean effect on each query's margin, over random halves of the training rows.

It is read from each fit where the learner has effects, and else regressed from real margins. A
checkpoint is read as it is, with no halves.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np

from dataworth import catalog
from dataworth.arrays import Floats, Ints
from dataworth.budget import Budget, Cost, Ledger
from dataworth.data.dataset import Rows
from dataworth.errors import InputError
from dataworth.explanation.model import Model, margins
from dataworth.games import Subsets
from dataworth.problem import checkpoints
from dataworth.valuation.effect_draws import Halves

# With no cap given, effects are read from as many halves as this work pays for, within these.
USUAL_WORK, MIN_HALVES, MAX_HALVES = 30.0, 16, 64
MAX_TIMED_HALVES = 1024  # past which more seconds buy nothing
PIECE, MAX_PIECES = 8, 16  # halves that are read together; such pieces in flight
SCORED_ROWS = 256  # on which a network's reader calibrates itself
MAX_READ_QUERIES = 8192  # whose gradients are held during one pass over the pool
# A regression needs twice as many pairs of halves as rows, and gains from more.
MIN_FITS_PER_ROW, USUAL_FITS_PER_ROW, MIN_USUAL_FITS = 4, 40, 1000
MAX_REGRESSION_WORK, MAX_REGRESSED_ROWS, REGRESSION_BATCH = 120.0, 5000, 256
WITH_EFFECTS = "a linear model, boosted trees, a forest or a network"

Scores = Callable[[], Floats]  # works out the (queries, n) scores from the fits so far


@dataclass(frozen=True)
class Attribution(ABC):
    """A plan: `fits` halves, of this modelled cost each."""

    name: ClassVar[str]
    margin: ClassVar[str]  # its unit. A learner with no effects may have no probabilities either
    wording: ClassVar[str]  # of where scores come from, given the number of fits
    fits: int
    each: float

    @property
    def cost(self) -> Cost:
        return Cost(self.fits, self.fits * self.each)

    @abstractmethod
    def estimates(self, model: Model, ledger: Ledger, rng: np.random.Generator) -> Iterator[Scores]:
        """Ever better ones, of the margins of the classes `model.queries.y`."""


def attribution(model: Model, budget: Budget) -> Attribution:
    """The way that the learner allows, with an even number of fits that the budget does."""
    problem, n = model.problem, len(model.members)
    if checkpoints.reads_cosines(problem):
        return ByCosines(0, 0.0)
    if problem.learner.has_checkpoint:
        return ByCheckpoints(0, 0.0)
    each, capped = model.cost(n / 2), Ledger(budget).left
    if reader := problem.trainer.effects(model.queries):
        reading = reader.cost(np.array([n // 2]), problem.metric)
        each += float(reading[0]) * problem.config.repeats
        fits = np.clip(USUAL_WORK / each, MIN_HALVES, MAX_HALVES) // PIECE * PIECE
        if budget.capped:
            fits = np.clip(capped(each), 2, budget.fits or MAX_TIMED_HALVES)
        return ByEffects(int(fits) // 2 * 2, each)
    usual, least = max(USUAL_FITS_PER_ROW * n, MIN_USUAL_FITS), MIN_FITS_PER_ROW * n
    fits = min(usual, max(USUAL_WORK / each, min(2 * least, MAX_REGRESSION_WORK / each)))
    if budget.capped:
        fits = min(capped(each), budget.fits or 10 * usual)
    if fits < least or n > MAX_REGRESSED_ROWS:
        more = f", or give budget.fits={least} or more" * (n <= MAX_REGRESSED_ROWS)
        raise InputError(
            f"Explaining learner={problem.learner_name} takes {least:,} refits of these {n:,} "
            f"rows: use {WITH_EFFECTS}, which need a few dozen{more}."
        )
    return ByRefits(int(fits) // 2 * 2, each)


class ByEffects(Attribution):
    name, margin, wording = "effects", "log-odds", "estimated from the models of {:,} random halves"

    def estimates(self, model: Model, ledger: Ledger, rng: np.random.Generator) -> Iterator[Scores]:
        from dataworth.training.queries import QueryEffects

        problem, count = model.problem, len(model.queries)
        inner = QueryEffects(problem.repeated(problem.trainer), _with_probes(model), count)
        game = problem.on_backend(inner, "query effects", count)
        total, halves = np.zeros((count, model.n)), _halves(model, rng)
        is_member = np.isin(np.arange(model.n), model.members)
        for sizes in self._rounds():
            batch = Subsets.from_lists(list(islice(halves, sum(sizes))), model.n)
            pieces = np.split(np.arange(len(batch)), np.cumsum(sizes)[:-1])
            for size, effects in zip(sizes, game.stream(batch, pieces), strict=True):
                total = total + effects.reshape(count, -1) * is_member
                ledger.charge(size, size * self.each)
                yield partial(np.divide, total, ledger.fits)

    def _rounds(self) -> Iterator[list[int]]:
        """The sizes of the pieces in each batch. A larger budget begins with the same batches."""
        sizes = [PIECE] * (self.fits // PIECE) + [self.fits % PIECE] * bool(self.fits % PIECE)
        if sizes[-2:] == [PIECE, 2]:  # a lone pair would have no other to calibrate on
            sizes[-2:] = [PIECE + 2]
        done = 0
        while batch := sizes[done : done + min(max(done, 2), MAX_PIECES)]:
            done += len(batch)
            yield batch


class ByCheckpoints(Attribution):
    name, margin = "influence", "log-odds"
    wording = "to first order, by the gradients of trained weights. Its size is rough"

    def estimates(self, model: Model, ledger: Ledger, rng: np.random.Generator) -> Iterator[Scores]:
        from dataworth.training.effects.checkpoint import CheckpointReader

        problem, total = model.problem, np.zeros((len(model.queries), model.n))
        damping = catalog.defaults("method", self.name)["damping"]
        ledger.expected_work = checkpoints.count(problem) * model.n
        for count, trained in enumerate(checkpoints.models(problem), 1):
            reader, total = CheckpointReader(trained, damping, problem.config.seed), total.copy()
            for start in range(0, len(model.queries), MAX_READ_QUERIES):
                span = slice(start, start + MAX_READ_QUERIES)
                for rows, effects in reader.on_margins(model.queries[span]):
                    total[span, rows] += effects
                    ledger.charge(0, effects.size / len(total))
            yield partial(np.divide, total, count)


class ByCosines(Attribution):
    name, margin = "influence", "loss"
    wording = "as the cosine of their whitened gradients"

    def estimates(self, model: Model, ledger: Ledger, rng: np.random.Generator) -> Iterator[Scores]:
        from dataworth.training.effects.cosines import whitened_cosines

        (trained,), scores = (
            checkpoints.models(model.problem),
            np.zeros((len(model.queries), model.n)),
        )
        for rows, cosines, _ in whitened_cosines(
            trained, model.queries, 1.0, model.problem.config.seed
        ):
            scores[:, rows] = cosines
        yield lambda: scores


class ByRefits(Attribution):
    """Least squares on the difference between each half's margins and its complement's."""

    name, margin, wording = "refits", "margin", "by regression on the models of {:,} random halves"

    def estimates(self, model: Model, ledger: Ledger, rng: np.random.Generator) -> Iterator[Scores]:
        n, halves = len(model.members), _halves(model, rng)
        gram, moments = np.zeros((n, n), np.float32), np.zeros((n, len(model.queries)))
        while batch := list(islice(halves, min(REGRESSION_BATCH, self.fits - ledger.fits))):
            found = margins(model.outputs(batch, ledger), model.queries.y)
            present = Subsets.from_lists(batch[::2], model.n).matrix.toarray()
            signs = 2 * present[:, model.members] - 1  # (pairs, n)
            gram, moments = gram + signs.T @ signs, moments + signs.T @ (found[::2] - found[1::2])
            yield partial(_solved, model, gram, moments)


def _solved(model: Model, gram: Floats, moments: Floats) -> Floats:
    """With a ridge as strong as one pair, as a run that is cut short has too few."""
    scores = np.zeros((len(model.queries), model.n))
    scores[:, model.members] = np.linalg.solve(gram + np.eye(len(gram)), moments).T
    return scores


def _halves(model: Model, rng: np.random.Generator) -> Iterator[Ints]:
    """Each followed by its complement, without end."""
    for pair in Halves(np.zeros_like(model.members)).batches(2, rng):
        halves = [model.members[rows] for rows in pair]
        if all(map(model.can_train, halves)):
            yield from halves


def _with_probes(model: Model) -> Rows:
    """The queries, then validation rows or failing that training rows."""
    data, missing = model.problem.data, SCORED_ROWS - len(model.queries)
    others = data.pool if data.valid is None else data.valid
    if missing <= 0:
        return model.queries
    return model.queries.joined(others[:: max(len(others) // missing, 1)][:missing])
