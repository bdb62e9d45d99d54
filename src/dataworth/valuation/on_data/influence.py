"""Influence functions (Koh and Liang): leave-one-out to first order, from one fit.

A row's value is how much the validation loss would rise without it: the product of the two
gradients through the inverse Hessian. That is exact for the linear learners. A network is taken
as a linear model on its last hidden layer, which scales to any number of rows and weights.
"""

import numpy as np

from dataworth.games.wrappers import innermost, parts_of
from dataworth.learners.network import Network
from dataworth.settings import Positive
from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.posed import problem_of
from dataworth.valuation.scope import Scope


@Scope(
    2_000_000,
    "rows",
    needs="a linear learner or a network",
    suits=lambda problem: isinstance(problem.learner, Network),
)
def influence(game: Metered, rng: np.random.Generator, damping: Positive) -> Estimates:
    from dataworth.training.retraining import Retraining
    from dataworth.valuation.on_data.gradients import influences

    problem, values = problem_of(game), np.zeros(game.n)
    parts = parts_of(innermost(problem.game))
    game.commit(len(parts), np.inf)
    for part, players in parts:
        retraining = innermost(part)
        assert isinstance(retraining, Retraining)
        values[players] += influences(retraining, damping) / len(parts)
        game.fits += 1
        yield None
    loss = "log-loss" if problem.data.n_classes else "squared error, over its variance,"
    note = f"A value is the rise in validation {loss} without the row, to first order."
    yield Estimate(values, np.zeros(game.n), exact=True, note=note)
