"""The Shapley value: a row's mean gain over all orders of arrival."""

import numpy as np

from dataworth.valuation.budget import Metered
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.semivalue import semivalue


def shapley(game: Metered, rng: np.random.Generator) -> Estimates:
    return semivalue(game, rng, np.full(game.n, 1 / game.n), "shapley")
