"""A model's errors on the pool in the course of its training, for the published pruning scores."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from dataworth.arrays import Floats, Ints
from dataworth.budget import Cost, Ledger
from dataworth.data.dataset import Rows
from dataworth.learners.network import Network
from dataworth.problem import Problem
from dataworth.selection.signals import difficulty_cost, fit_cost, kept, one_fit, out_of_fold_cuts

Moment = tuple[float, int]  # the share of the epochs that has passed, and which run it is of


def is_network(problem: Problem) -> bool:
    """Whether the learner is trained in epochs."""
    learner = problem.learner
    return isinstance(learner, Network) and str(learner.optimizer) != "exact"


def errors_at(problem: Problem, moments: list[Moment], ledger: Ledger) -> Floats:
    """(moments, K, n) predicted probabilities less the one-hot labels, or numbers less targets.

    A learner with no epochs has one moment, in which each row is predicted from the other folds.
    """
    pool, everyone = problem.data.pool, np.arange(len(problem.data.pool))

    def out_of_fold() -> Floats:
        errors = np.empty((problem.data.n_classes or 1, len(pool)))
        for train, scored in out_of_fold_cuts(problem):
            errors[:, scored] = _errors(problem, train, pool[scored], ledger)
        return errors[None]

    def in_training() -> Floats:
        stopped = (_stopped_at(problem, *moment) for moment in moments)
        return np.array([_errors(early, everyone, pool, ledger) for early in stopped], np.float32)

    if is_network(problem):
        return kept(problem, ("errors", *moments), in_training)
    return kept(problem, "errors", out_of_fold)


def errors_cost(problem: Problem, moments: list[Moment]) -> Cost:
    if not is_network(problem):
        return difficulty_cost(problem)
    n = len(problem.data.pool)
    sizes = [n * _epochs(problem, share) // _epochs(problem, 1) for share, _ in moments]
    return fit_cost(problem, sizes, n)


def _epochs(problem: Problem, share: float) -> int:
    assert isinstance(problem.learner, Network)
    return math.ceil(share * problem.learner.epochs)


def _stopped_at(problem: Problem, share: float, run: int) -> Problem:
    """With one seed, a shorter training is the start of a longer one."""
    assert isinstance(problem.learner, Network)
    learner = replace(problem.learner, epochs=_epochs(problem, share))
    config = replace(problem.config, learner=learner, seed=problem.config.seed + run)
    stated = problem.stated_cost and (problem.stated_cost[0], share * problem.stated_cost[1])
    return replace(problem, config=config, same_pool=None, stated_cost=stated)


def _errors(problem: Problem, train: Ints, scored: Rows, ledger: Ledger) -> Floats:
    from dataworth.training.queries import Outputs
    from dataworth.training.row_losses import class_logits

    classes, weights = problem.data.n_classes, problem.data.pool.weights
    train = train if weights is None else train[weights[train] > 0]
    targets = np.eye(classes)[:, scored.y] if classes else scored.y[None]
    if classes and not np.ptp(labels := problem.data.pool.y[train]):
        return np.eye(classes)[:, labels[:1]] - targets
    game = problem.on_backend(Outputs([problem.trainer], scored), "outputs")
    outputs = one_fit(game, train).reshape(-1, len(scored))
    ledger.charge(1, fit_cost(problem, [len(train)], len(scored)).work)
    return (softmax(class_logits(outputs), 0) if classes else outputs) - targets
