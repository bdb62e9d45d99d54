"""Moderate coresets (Xia, Liu, Yu, Shen, Han and Liu, 2023)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Matrix
from dataworth.budget import Cost, Ledger
from dataworth.data.matrices import squared_norms
from dataworth.problem import Problem
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.dynamics import is_network
from dataworth.selection.signals import fit_cost, kept


@dataclass(frozen=True)
class Moderate(Selector):
    """The rows whose distance from their class's mean is nearest to the median distance.

    Distances are in a network's last hidden layer. Any other learner has only the features.
    """

    name = "moderate"

    def cost(self, search: Search) -> Cost:
        problem = search.problem_for(self.name)
        return fit_cost(problem, [search.n] * is_network(problem), search.n)

    def picks(self, search: Search) -> Iterator[Picks]:
        problem = search.problem_for(self.name)
        assert search.rows is not None
        X, labels, distances = search.rows.X, search.rows.y, np.empty(search.n)
        if is_network(problem) and not problem.learner.has_own_features(problem.data):
            X = kept(problem, "hidden layer", lambda: _hidden_layer(problem, search.ledger))
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            distances[members] = _squared_distances_to_mean(X[members])
        order = search.candidates().best(-distances, search.n, search.rng)
        yield Picks(search.k).added(order[(search.n - search.k) // 2 :], self.name)


def _squared_distances_to_mean(X: Matrix) -> Array:
    X = X.astype(np.float64)
    mean = X.mean(0)
    return squared_norms(X) - 2 * (X @ mean) + mean @ mean


def _hidden_layer(problem: Problem, ledger: Ledger) -> Matrix:
    from dataworth.training.networks.base import NetworkTrainer
    from dataworth.training.networks.features import HiddenLayer

    trainer, pool = problem.trainer, problem.data.pool
    assert isinstance(trainer, NetworkTrainer)
    hidden = HiddenLayer(trainer)(pool)
    ledger.charge(1, fit_cost(problem, [len(pool)], len(pool)).work)
    return hidden
