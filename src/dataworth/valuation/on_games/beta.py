"""Beta Shapley (Kwon and Zou): a semivalue whose sizes follow a beta-binomial law."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from dataworth.arrays import Floats, Ints
from dataworth.budget import Metered
from dataworth.games import Game
from dataworth.settings import Positive
from dataworth.valuation.base import GameScorer
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.semivalue.engine import semivalue, usual_sizes


@dataclass(frozen=True)
class Beta(GameScorer):
    """An `alpha` above `beta` favours small subsets. (1, 1) is the Shapley value."""

    alpha: Positive
    beta: Positive
    name = "beta"
    max_players = 100_000

    def subset_sizes(self, game: Game) -> tuple[Ints, Floats]:
        return usual_sizes(game)

    def estimates(self, game: Metered, rng: np.random.Generator) -> Estimates:
        return semivalue(game, rng, beta_weights(game.n, self.alpha, self.beta), self.name)


def beta_weights(n: int, alpha: float, beta: float) -> Floats:
    """The weight of each size 0..n-1, formed in logarithms so that no n overflows."""
    k = np.arange(n)
    return softmax(gammaln(k + beta) - gammaln(k + 1) + gammaln(n - 1 - k + alpha) - gammaln(n - k))
