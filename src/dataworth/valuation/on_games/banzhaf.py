"""The Banzhaf value (Wang and Jia): a row's mean gain over all subsets of the other rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from dataworth.arrays import Floats
from dataworth.budget import Metered
from dataworth.valuation.base import GameScorer
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.semivalue.engine import semivalue


@dataclass(frozen=True)
class Banzhaf(GameScorer):
    name = "banzhaf"
    max_players = 100_000

    def estimates(self, game: Metered, rng: np.random.Generator) -> Estimates:
        return semivalue(game, rng, binomial_weights(game.n, 0.5), self.name)


def binomial_weights(n: int, share: float) -> Floats:
    """The law of the size 0..n-1 when each other row is present with the chance `share`."""
    k = np.arange(n)
    return softmax(k * np.log(share / (1 - share)) - gammaln(k + 1) - gammaln(n - k))
