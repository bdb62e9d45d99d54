"""Point removal and addition: retrain in the order of the values, and score on the test rows."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.games import Game

ORDERS = ("best first", "worst first", "random")
Verdict = Literal["better", "level", "worse"]
JUDGED_SHARE, MIN_RANDOMS = 0.2, 5  # removed for the verdict, and random removals beside it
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
    shares = [0.0, *(counts / game.n).tolist()]
    at = _judged_place(shares) - 1
    kept = [order[count:] for order in orders for count in counts]
    added = [order[:count] for order in orders for count in counts]
    removal, addition = game(kept + added).reshape(2, len(orders), -1)
    more = game([rng.permutation(game.n)[counts[at] :] for _ in range(MIN_RANDOMS - randoms)])
    judged = np.append(removal[2:, at], more)
    found: dict[str, Any] = {"share": shares}
    for name, start, table in (("removal", everybody, removal), ("addition", nobody, addition)):
        lines = zip(ORDERS, [table[0], table[1], table[2:].mean(0)], strict=True)
        found[name] = {order: [start, *line.tolist()] for order, line in lines}
    found["removal"]["random"][at + 1] = float(judged.mean())
    # How far one more random removal would typically fall from that mean.
    return found | {"random_spread": float(judged.std(ddof=1) * (1 + 1 / len(judged)) ** 0.5)}


@dataclass(frozen=True)
class RemovalCheck:
    """The test scores with all rows, and without a share of them: the lowest, highest or random."""

    share: float
    all_rows: float
    lowest: float
    highest: float
    random: float
    verdict: Verdict

    @classmethod
    def of(cls, found: dict[str, Any]) -> "RemovalCheck":
        """A lead at one share counts only if the curve as a whole has it too."""
        at, lines = _judged_place(found["share"]), found["removal"]
        highest, lowest, random = (lines[order][at] for order in ORDERS)
        verdict = against_random(lowest - random, found.get("random_spread", 0.0))
        if gaps(found)["removal/worst_first"] * (lowest - random) <= 0:
            verdict = "level"
        return cls(found["share"][at], lines["random"][0], lowest, highest, random, verdict)


def against_random(lead: float, spread: float) -> Verdict:
    """`spread` is the standard deviation of what random choices of rows score."""
    return "level" if abs(lead) <= 2 * spread + 1e-9 else "better" if lead > 0 else "worse"


def _judged_place(shares: list[float]) -> int:
    return 1 + int(abs(np.array(shares[1:]) - JUDGED_SHARE).argmin())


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
