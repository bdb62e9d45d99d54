"""Point removal and addition: retrain in the order of the values, and score on the test rows."""

from typing import Any

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.games import Game

ORDERS = ("best first", "worst first", "random")
REACH = 0.5  # the share of the rows that is removed or added in the end
# Steps along a curve and random orders, from the finest to the cheapest.
PLANS = ((10, 5), (10, 2), (5, 2), (3, 1))


def affordable_plan(game: Game, work: float) -> tuple[int, int] | None:
    """The finest plan within `work` modelled core-seconds."""
    for steps, randoms in PLANS:
        counts = _counts(game.n, steps)
        if (2 + randoms) * game.cost(np.append(counts, game.n - counts)).sum() <= work:
            return steps, randoms
    return None


def curves(game: Game, values: Floats, steps: int, randoms: int, seed: int) -> dict[str, Any]:
    """Utility as rows leave the whole set, or join the empty one, in each of `ORDERS`."""
    rng, counts = np.random.default_rng([seed, 2]), _counts(game.n, steps)
    orders = [by_value(values, rng), by_value(-values, rng)]
    orders += [rng.permutation(game.n) for _ in range(randoms)]
    nobody, everybody = game.ends()
    found: dict[str, Any] = {"share": [0.0, *(counts / game.n).tolist()]}
    kept = [order[count:] for order in orders for count in counts]
    added = [order[:count] for order in orders for count in counts]
    both = game(kept + added).reshape(2, len(orders), -1)
    for name, start, table in zip(("removal", "addition"), (everybody, nobody), both, strict=True):
        lines = zip(ORDERS, [table[0], table[1], table[2:].mean(0)], strict=True)
        found[name] = {order: [start, *line.tolist()] for order, line in lines}
    return found


def by_value(values: Floats, rng: np.random.Generator) -> Ints:
    """The best first. Ties are shuffled, since a file is often sorted by its label."""
    return np.lexsort([rng.random(len(values)), -values])


def gaps(found: dict[str, Any]) -> dict[str, float]:
    """Each curve's mean height above that of the random orders."""
    return {
        f"{kind}/{order.replace(' ', '_')}": float(
            np.subtract(found[kind][order], found[kind]["random"])[1:].mean()
        )
        for kind in ("removal", "addition")
        for order in ORDERS[:2]
    }


def _counts(n: int, steps: int) -> Ints:
    return np.unique(np.ceil(np.arange(1, steps + 1) / steps * REACH * n).astype(np.int64))
