"""`method=auto`: Shapley where the budget gives a useful ranking, else a scorer that scales."""

import math

import numpy as np

from dataworth.games import Game
from dataworth.valuation.budget import Budget, Metered, expected
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.shapley import shapley

SCALES = "knn_shapley"
# Two seeds of sampled Shapley agree at about 0.9 (Spearman) after this times n^1.5 fits.
NEEDED = 4
HOPELESS = 50_000  # rows past which no trainer is even prepared to ask for its cost


def auto(game: Metered, rng: np.random.Generator) -> Estimates:
    """A bare game shows no rows, so there is nothing else to fall back on."""
    return shapley(game, rng)


def affordable_fits(game: Game, budget: Budget) -> float:
    """The fits that `shapley` can make within the budget, by the game's modelled cost."""
    fits, work = expected(game, budget)
    return fits * min(1, (budget.seconds or math.inf) / work)


def decide(players: int, fits: float | None, what: str) -> tuple[str, str]:
    """The method's name, and a sentence that says why. `fits` is None past `HOPELESS`."""
    needed = min(round(NEEDED * players**1.5), 2 ** min(players, 40))
    if fits is not None and fits >= needed:
        why = f"the budget allows enough fits to rank {players:,} {what}"
        return "shapley", f"method=auto chose shapley: {why}."
    allowed = "" if fits is None else f", and the budget allows about {_rounded(fits)}"
    return SCALES, (
        f"method=auto chose {SCALES}, which values rows for a nearest-neighbour model with no "
        f"retraining: shapley needs about {_rounded(needed)} fits to rank {players:,} {what}"
        f"{allowed}."
    )


def _rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
