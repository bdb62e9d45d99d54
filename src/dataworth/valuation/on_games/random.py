"""Values that mean nothing: the baseline that every scorer must beat."""

import numpy as np

from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.scope import Scope


@Scope(reads="whole", fits=lambda *_: 0)
def random(game: Metered, rng: np.random.Generator) -> Estimates:
    note = "These values are random numbers from 0 to 1, for use as a baseline."
    yield Estimate(rng.random(game.n), np.zeros(game.n), exact=True, note=note)
