"""What the user's model says of each row: its loss, its difficulty and its place in a space.

Selectors for large k ask nothing else of a model. What does not depend on k is kept for as long as
the trainer lives, so that selections of several sizes share it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.budget import Cost, Ledger
from dataworth.data.dataset import Rows
from dataworth.data.matrices import flat, width
from dataworth.data.outline import AXES
from dataworth.data.splits import Cut, folds, with_entities
from dataworth.games import Subsets
from dataworth.games.piecewise import Piecewise
from dataworth.problem import Problem

if TYPE_CHECKING:
    from dataworth.training.contract import SubsetTrainer

FOLDS = 3  # whose models together cost two fits on all rows

_KEPT: "WeakKeyDictionary[SubsetTrainer, dict[object, Array]]" = WeakKeyDictionary()


def kept(problem: Problem, key: object, compute: Callable[[], Array]) -> Array:
    """`compute()`, once for each trainer and `key`."""
    results = _KEPT.setdefault(problem.trainer, {})
    if key not in results:
        results[key] = compute()
    return results[key]


def model_space(problem: Problem) -> Matrix:
    """(n, few) features in which rows that are close teach the model much the same."""
    X = flat(problem.featured.pool.X)
    return problem.reduced_features.pool.X if width(X) > AXES else X


def model_space_cost(problem: Problem) -> float:
    """Modelled seconds. A network that is not pretrained must be fitted before it has features."""
    n, own = len(problem.data.pool), problem.learner.has_own_features(problem.data)
    return fit_cost(problem, [0 if problem.trainer.is_pretrained else n] * own, n).work


def one_fit(game: Piecewise, rows: Ints) -> Floats:
    """The numbers that a game of queries or effects gives for one subset."""
    (numbers,) = game.stream(Subsets.of([np.sort(rows)], game.n), [np.arange(1)])
    return numbers


def fit_cost(problem: Problem, sizes: Sequence[int] | Ints, scored: int) -> Cost:
    """Of a fit of each size that predicts `scored` rows. One by one, they share no overhead."""
    trainer, rows = problem.trainer, np.asarray(sizes)
    alone = trainer.overhead * rows / len(trainer.pool)
    return Cost(len(rows), float((trainer.cost(rows, scored) + alone).sum()))


def losses_on(problem: Problem, scored: Rows, ledger: Ledger) -> Callable[[Ints], Floats]:
    """From pool rows to the losses of their model on `scored`. A checkpoint keeps each fit."""
    from dataworth.training.row_losses import RowLosses

    game = problem.on_backend(RowLosses([problem.trainer], scored), "row losses")

    def losses(rows: Ints) -> Floats:
        numbers = one_fit(game, rows)
        ledger.charge(1, fit_cost(problem, [len(rows)], len(scored)).work)
        return numbers

    return losses


def difficulty(problem: Problem, ledger: Ledger) -> Floats:
    """(n,) each row's loss under a model of the other folds' distinct rows.

    That is the part of its loss that more rows cannot remove. It is high for a wrong label.
    """
    return _out_of_fold_losses(problem, ledger)[: len(problem.data.pool)]


def validation_difficulty(problem: Problem, ledger: Ledger) -> Floats:
    """The same for the validation rows, by one of those models."""
    return _out_of_fold_losses(problem, ledger)[len(problem.data.pool) :]


def _out_of_fold_losses(problem: Problem, ledger: Ledger) -> Floats:
    pool, valid = problem.data.pool, problem.data.valid

    def compute() -> Floats:
        losses = np.empty(len(pool) + len(valid or ()))
        for fold, (train, scored) in enumerate(out_of_fold_cuts(problem)):
            rows = pool[scored]
            if valid and not fold:
                rows, scored = rows.joined(valid), np.r_[scored, len(pool) : len(losses)]
            losses[scored] = losses_on(problem, rows, ledger)(train)
        return losses

    return kept(problem, ("difficulty", valid), compute)


def difficulty_cost(problem: Problem) -> Cost:
    n = len(problem.data.pool)
    return fit_cost(problem, [n - n // FOLDS] * FOLDS, (n + len(problem.data.valid or ())) // FOLDS)


def out_of_fold_cuts(problem: Problem) -> list[Cut]:
    """Copies and entities stay in one fold, and a model learns from one of each row's copies."""
    data, copies = problem.data, problem.copies
    clusters = with_entities(copies.leader, data.entities)
    if len(np.unique(clusters)) < 4 * FOLDS:
        clusters = copies.leader
    count = min(FOLDS, len(np.unique(clusters)))
    # Whole sources or periods in one fold would look hard only because they are unlike the rest.
    data = replace(data, fold_roles=None, times=None, groups=None)
    fold = folds(replace(data, entities=clusters, fold_count=count))
    return [
        Cut(copies.distinct[fold[copies.distinct] != f], np.flatnonzero(fold == f))
        for f in np.unique(fold)
    ]
