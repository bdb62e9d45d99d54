"""The Shapley value: a row's mean gain over all orders of arrival."""

import numpy as np

from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.scope import Scope
from dataworth.valuation.semivalue.engine import semivalue


@Scope(100_000, sizes=lambda *_: None)
def shapley(game: Metered, rng: np.random.Generator) -> Estimates:
    return semivalue(game, rng, np.full(game.n, 1 / game.n), "shapley")
