"""Leave-one-out, equation (6) of the selection paper: v(all) - v(all but i), in n + 1 fits."""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array
from dataworth.budget import Metered
from dataworth.games import Game
from dataworth.valuation.base import GameScorer
from dataworth.valuation.deviations import Deviations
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
        everybody, of_everybody = game.with_deviations([np.arange(n)])
        tables = []
        values, batch = np.full(n, np.nan), game.batch(cost, n)
        for start in range(0, n, batch):
            left_out = np.arange(start, min(start + batch, n))
            others, of_others = game.with_deviations(np.arange(n) != left_out[:, None])
            values[left_out] = everybody - others
            if of_everybody is not None and of_others is not None:
                tables.append(of_everybody - of_others)
            if left_out[-1] < n - 1:
                yield Estimate(values.copy(), 0 * values, note="Rows not reached have no value.")
        deviations = Deviations.exact(np.concatenate(tables).T) if tables else None
        yield Estimate.without_error(values, deviations=deviations)
