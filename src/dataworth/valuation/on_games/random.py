"""Values that mean nothing: the baseline that every scorer must beat."""

from dataclasses import dataclass

import numpy as np

from dataworth.budget import Metered
from dataworth.problem import Problem
from dataworth.valuation.base import GameScorer, Meaning
from dataworth.valuation.estimate import Estimate, Estimates


@dataclass(frozen=True)
class Random(GameScorer):
    name = "random"
    by_fold = needs_validation = suggested = False
    approximate = True
    scale = "rating"

    def meaning(self, problem: Problem) -> Meaning:
        return Meaning(None, None, self.scale)

    def stands_in(self, problem: Problem) -> bool:
        return False

    def fixed_fits(self, n: int) -> float:
        return 0

    def estimates(self, game: Metered, rng: np.random.Generator) -> Estimates:
        note = "These values are random numbers from 0 to 1, for use as a baseline."
        yield Estimate.without_error(rng.random(game.n), note)
