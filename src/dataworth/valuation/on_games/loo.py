"""Leave-one-out, equation (6) of the selection paper: v(all) - v(all but i), in n + 1 fits."""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array
from dataworth.budget import Metered
from dataworth.games import Game
from dataworth.valuation.base import GameScorer
from dataworth.valuation.estimate import Estimate, Estimates


@dataclass(frozen=True)
class LeaveOneOut(GameScorer):
    name = "loo"
    max_players = 50_000

    def subset_sizes(self, game: Game) -> tuple[Array, None]:
        return np.array([game.n]), None

    def fixed_fits(self, n: int) -> float:
        return n + 1

    def estimates(self, game: Metered, rng: np.random.Generator) -> Estimates:
        n, cost = game.n, game.cost_of(game.n)
        game.ledger.require(n + 1, self.name)
        game.ledger.commit(n + 1, (n + 1) * cost)
        everybody = game([np.arange(n)])[0]
        values, batch = np.full(n, np.nan), game.batch(cost, n)
        for start in range(0, n, batch):
            left_out = np.arange(start, min(start + batch, n))
            values[left_out] = everybody - game(np.arange(n) != left_out[:, None])
            if left_out[-1] < n - 1:
                yield Estimate(values.copy(), 0 * values, note="Rows not reached have no value.")
        yield Estimate.without_error(values)
