"""Curvature, the submodularity defect and monotonicity: Definitions 4.1, 5.1 and 2.5."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Ledger, Metered, in_batches
from dataworth.diagnostics.triples import ROUNDING, draw_triples, gains
from dataworth.games import Game, Subsets

ENUMERATED = 18  # the most players whose subsets are all listed
TRIPLES = 1000
WIDEST = 20_000  # players that a sample draws from


@dataclass(frozen=True)
class Structure:
    """Unless `exact`, each figure is the largest in a sample, and so a lower bound."""

    curvature: float  # clipped to [0, 1]
    defect: float
    loss: float  # the most that adding a row lowers the utility; 0 for a monotone game
    losing: float  # the share of additions that lower it
    exact: bool


@runtime_checkable
class SelfDescribing(Protocol):
    """A game that may know its structure in closed form."""

    def structure(self) -> Structure | None: ...


def structure(game: Game, ledger: Ledger, rng: np.random.Generator) -> Structure:
    if isinstance(game, SelfDescribing) and (known := game.structure()):
        return known
    game = Metered(game, ledger)
    return (
        enumerated(utilities(game, ledger))
        if listable(game, ledger)
        else _sampled(game, ledger, rng)
    )


def listable(game: Game, ledger: Ledger) -> bool:
    return game.n <= ENUMERATED and 2**game.n <= max(ledger.affordable(game.cost_of(game.n / 2)), 8)


def utilities(game: Game, ledger: Ledger) -> Floats:
    """(2^n,) by bit pattern."""
    masks = (np.arange(2**game.n)[:, None] >> np.arange(game.n)) & 1 == 1
    return in_batches(game, Subsets.from_masks(masks), ledger)


def enumerated(table: Floats) -> Structure:
    """In n^2 2^n steps and not 3^n: each row's least gain over the subsets of every B."""
    n, tiny = len(table).bit_length() - 1, ROUNDING * np.abs(table).max()
    cube = table.reshape((2,) * n)
    ends, defect, loss, losing = np.zeros((2, n)), 0.0, 0.0, 0.0
    for i in range(n):
        gain = least = np.diff(cube, axis=i)
        for j in range(n):
            least = np.minimum.accumulate(least, axis=j)
        ends[:, i] = gain.flat[0], gain.flat[-1]
        defect, loss = max(defect, (gain - least).max()), max(loss, -gain.min())
        losing += (gain < -tiny).mean() / n
    defect, loss = (float(x) if x > tiny else 0.0 for x in (defect, loss))
    return Structure(curvature(ends[0], ends[1], tiny), defect, loss, float(losing), True)


def curvature(first: Floats, last: Floats, tiny: float) -> float:
    """From each row's gain alone and its gain above all the others."""
    counted = np.abs(first) > tiny
    return float(np.clip(1 - (last[counted] / first[counted]).min(initial=1), 0, 1).round(12))


def _sampled(game: Game, ledger: Ledger, rng: np.random.Generator) -> Structure:
    n = game.n
    count = min(ledger.affordable(game.cost_of(n)) // 6, n, 200)
    rows: Ints = rng.choice(n, max(count, 1), replace=False)
    nobody, everybody = game.ends()
    tiny = ROUNDING * max(abs(nobody), abs(everybody))
    first = game.extended(rows[:0], rows) - nobody
    last = everybody - np.concatenate(
        [
            game(np.arange(n) != part[:, None])
            for part in np.array_split(rows, 1 + len(rows) * n // 2**22)
        ]
    )
    # Spikes come early, so small sets are drawn as often as large ones.
    count = max(min(ledger.affordable(game.cost_of(n / 8)) // 4, TRIPLES), 1)
    larger = np.exp(rng.uniform(0, np.log(min(n, WIDEST)), count)).astype(int)
    below, above = gains(game, draw_triples(n, larger, rng.integers(larger), rng), ledger)
    seen = np.concatenate([first, last, below, above])
    defect = max((above - below).max(), (last - first).max())
    defect, loss = (float(x) if x > tiny else 0.0 for x in (defect, -seen.min()))
    losing = float((np.concatenate([below, above]) < -tiny).mean())
    return Structure(curvature(first, last, tiny), defect, loss, losing, False)
