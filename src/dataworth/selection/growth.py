"""Grow a large selection in batches, refitting the user's model before each one.

One round of scores fails, since the best rows all mend the same fault. After a refit that fault is
gone, and the next batch mends another.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Ledger
from dataworth.data.dataset import Rows
from dataworth.problem import Problem
from dataworth.selection.base import Picks, Search
from dataworth.selection.cover import by_class, facilities
from dataworth.selection.signals import difficulty, losses_on, model_space, one_fit

START_SHARE = 0.2  # of the open places, filled by a cover before the first fit
MIN_BATCH_SHARE = 0.04  # of k: a smaller batch is not worth a fit
SHORTLIST = 2  # rows of high gain for each place in a batch, which then covers them

Gains = Callable[[Ints], Floats]  # from the chosen rows to each candidate's gain


def round_sizes(given: int, k: int, candidates: int, classes: int, rounds: int) -> Ints:
    """The rows chosen before each round, and then k.

    Where few candidates can be left out, the rounds choose among twice as many as that.
    """
    room = k - given
    start = given + max(round(START_SHARE * room), 2 * room - candidates, classes, 1)
    rounds = min(rounds, max(math.ceil((k - start) / (MIN_BATCH_SHARE * k)), 1))
    return np.unique(np.linspace(min(start, k), k, rounds + 1).round().astype(np.int64))


def grow(
    search: Search, picks: Picks, among: Ints, gains: Gains, sizes: Ints, stage: str
) -> Iterator[Picks]:
    """Add rows of `among` up to each of `sizes` in turn. `gains` has an entry for each of those."""
    assert search.problem and search.rows
    rows, rng = Rows(model_space(search.problem), search.rows.y), search.rng
    for size in sizes.tolist():
        count, is_open = size - len(picks.rows), ~np.isin(among, picks.rows)
        if search.ledger.late:
            return
        if is_open.sum() <= picks.room:  # there is nothing left to choose
            yield picks.added(among, stage)
            return
        order = np.lexsort((rng.random(len(among)), -gains(picks.rows)))
        shortlist = among[order[is_open[order]][: SHORTLIST * count]]
        yield (picks := picks.added(by_class(facilities, rows, shortlist, count, rng), stage))


def reducible_loss(problem: Problem, among: Ints, ledger: Ledger) -> Gains:
    """How much worse the chosen rows' model predicts a row than a model of many more rows does.

    Easy rows gain nothing, as both get them right, and nor do wrong labels, as both get them wrong
    (Mindermann et al., 2022). Labels are compared by probability, since a difference of log-losses
    favours the rows that both models doubt.
    """
    scored = problem.data.pool[among]
    irreducible, losses = difficulty(problem, ledger)[among], losses_on(problem, scored, ledger)
    weights = np.ones(len(among)) if scored.weights is None else scored.weights
    classes, reachable = problem.data.n_classes, np.exp(-irreducible)
    if classes and problem.metric.class_balanced and problem.metric.needs == "labels":
        # Such a metric wants the probabilities that classes of equal size would give.
        share = np.bincount(scored.y, weights)[scored.y] / weights.sum()
        against = (1 - reachable) * (classes - 1) * share / np.maximum(1 - share, 1e-9)
        reachable, weights = reachable / (reachable + against), weights / share

    def gains(chosen: Ints) -> Floats:
        now = losses(chosen)
        if classes:
            return weights * (reachable - np.exp(-now))
        scale = 2 * now.mean() + 1e-300  # for squared errors, these are normal densities
        return weights * (np.exp(-irreducible / scale) - np.exp(-now / scale))

    return gains


def effects_on_validation(problem: Problem, among: Ints, ledger: Ledger) -> Gains:
    """What adding a row to the chosen ones would do to the problem's metric."""
    (game,) = problem.effect_games([np.ones(len(problem.data.pool) + 1)])

    def gains(chosen: Ints) -> Floats:
        effects = one_fit(game, chosen)
        ledger.charge(1, effects_cost(problem, np.array([len(chosen)])))
        return effects[among]

    return gains


def effects_cost(problem: Problem, sizes: Ints) -> float:
    """Modelled seconds to fit and read a subset of each size. Infinite if it cannot be read."""
    assert problem.data.valid is not None
    if (reader := problem.trainer.effects(problem.data.valid)) is None:
        return np.inf
    fits = problem.trainer.cost(sizes, len(problem.data.valid))
    return float((fits + reader.cost(sizes, problem.metric)).sum())
