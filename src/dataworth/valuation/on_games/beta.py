"""Beta Shapley (Kwon and Zou): a semivalue whose sizes follow a beta-binomial law."""

import numpy as np
from scipy.special import gammaln, softmax

from dataworth.arrays import Floats
from dataworth.settings import Positive
from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.scope import Scope
from dataworth.valuation.semivalue.engine import semivalue


@Scope(100_000, sizes=lambda *_: None)
def beta(game: Metered, rng: np.random.Generator, alpha: Positive, beta: Positive) -> Estimates:
    """An `alpha` above `beta` favours small subsets. (1, 1) is the Shapley value."""
    return semivalue(game, rng, beta_weights(game.n, alpha, beta), "beta")


def beta_weights(n: int, alpha: float, beta: float) -> Floats:
    """The weight of each size 0..n-1, formed in logarithms so that no n overflows."""
    k = np.arange(n)
    return softmax(gammaln(k + beta) - gammaln(k + 1) + gammaln(n - 1 - k + alpha) - gammaln(n - k))
