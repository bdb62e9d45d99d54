"""Influence functions (Koh and Liang): leave-one-out to first order, from one fit.

A row's value is how much the validation loss would rise without it: the product of the two
gradients through the inverse Hessian. That is exact for the linear learners. A network is taken
as a linear model on its last hidden layer, which scales to any number of rows and weights.
"""

from dataclasses import dataclass

import numpy as np

from dataworth.budget import Ledger
from dataworth.data.blocks import BLOCKS
from dataworth.learners.network import Network
from dataworth.problem import Problem
from dataworth.settings import Positive
from dataworth.valuation.base import DataScorer, Meaning
from dataworth.valuation.deviations import Deviations
from dataworth.valuation.estimate import Estimate, Estimates


@dataclass(frozen=True)
class Influence(DataScorer):
    """`damping` is the penalty on a network's last layer."""

    damping: Positive
    name = "influence"
    max_players = 2_000_000
    approximate = takes_weights = True

    def requirement(self, problem: Problem) -> str | None:
        return None if isinstance(problem.learner, Network) else "a linear learner or a network"

    def meaning(self, problem: Problem) -> Meaning:
        return Meaning(problem.learner_name, "log_loss" if problem.data.n_classes else "r2")

    def estimates(self, problem: Problem, ledger: Ledger, rng: np.random.Generator) -> Estimates:
        from dataworth.training.effects.influence import influences

        lines, folds = np.zeros((1 + BLOCKS, len(problem.data.pool))), problem.validation_folds
        ledger.commit(len(folds), np.inf)
        for fold in folds:
            lines[:, fold.members] += influences(fold.trainer, fold.scored, self.damping)
            ledger.charge(1, 0.0)
            yield None
        loss = "log-loss" if problem.data.n_classes else "squared error, over its variance,"
        note = f"A value is the rise in validation {loss} without the row, to first order."
        yield Estimate.without_error(
            lines[0] / len(folds), note, Deviations.exact(lines[1:] / len(folds))
        )
