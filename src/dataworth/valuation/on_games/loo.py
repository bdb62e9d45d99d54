"""Leave-one-out, equation (6) of the selection paper: v(all) - v(all but i), in n + 1 fits."""

import numpy as np

from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.scope import Scope


@Scope(50_000, sizes=lambda n, _: np.array([n]), fits=lambda n, _: n + 1)
def loo(game: Metered, rng: np.random.Generator) -> Estimates:
    n, cost = game.n, float(game.cost(np.array([game.n]))[0])
    game.require(n + 1, "loo")
    game.commit(n + 1, (n + 1) * cost)
    everybody = game([np.arange(n)])[0]
    values, batch = np.full(n, np.nan), game.batch(cost, n)
    for start in range(0, n, batch):
        left_out = np.arange(start, min(start + batch, n))
        values[left_out] = everybody - game(np.arange(n) != left_out[:, None])
        if left_out[-1] < n - 1:
            yield Estimate(values.copy(), 0 * values, note="Rows not reached have no value.")
    yield Estimate.known(values)
