"""The Banzhaf value (Wang and Jia): a row's mean gain over all subsets of the other rows."""

import numpy as np
from scipy.special import gammaln, softmax

from dataworth.arrays import Floats
from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.scope import Scope
from dataworth.valuation.semivalue.engine import semivalue


@Scope(100_000)
def banzhaf(game: Metered, rng: np.random.Generator) -> Estimates:
    return semivalue(game, rng, binomial_weights(game.n, 0.5), "banzhaf")


def binomial_weights(n: int, share: float) -> Floats:
    """The law of the size 0..n-1 when each other row is present with the chance `share`."""
    k = np.arange(n)
    return softmax(k * np.log(share / (1 - share)) - gammaln(k + 1) - gammaln(n - k))
