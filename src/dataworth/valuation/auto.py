"""`method=auto`: Shapley where the budget gives a useful ranking, else a scorer that scales."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dataworth import catalog
from dataworth.data.dataset import Rows
from dataworth.data.matrices import flat
from dataworth.games import Game
from dataworth.learners.linear import LinearModel
from dataworth.training.problem import Problem
from dataworth.training.recipe import Recipe
from dataworth.budget import MOST_WORK, Budget, Metered, about, expected
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.on_data.oob import LEAST_BAGS
from dataworth.valuation.scope import scope_of
from dataworth.valuation.on_games.shapley import shapley

NEEDED = 4  # times n^1.5 fits, after which two seeds agree at a Spearman correlation of 0.8 or so
HOPELESS = 50_000  # rows past which no trainer is even prepared to ask for its cost
TRIAL_ROWS = 1500  # on which neighbours are tried beside a linear model
KEPT, LEAST_GAP = 0.75, 0.08  # they fail with less than this share of its gain, and by this much
WHAT = {
    "knn_shapley": "values rows for a nearest-neighbour model, and not for your learner",
    "influence": "values rows from one fit, as distances between these rows say little",
    "oob": "rates how well each row is predicted, as distances between these rows say little",
}


def auto(game: Metered, rng: np.random.Generator) -> Estimates:
    """A bare game shows no rows, so there is nothing else to fall back on."""
    return shapley(game, rng)


def decide(
    problem: Problem, game: Callable[[], Game], players: int, budget: Budget, what: str
) -> tuple[catalog.Choice, str]:
    """The method, and a sentence that says why."""
    if what == "sources":
        why = "method=auto chose shapley, as sources are always valued by retraining."
        return catalog.choose("method", "shapley"), why
    # A stand-in ignores the learner, so a user who chose their own gets Shapley a little sooner.
    enough = NEEDED / (1 if isinstance(problem.learner, LinearModel) else 2)
    needed, allowed = min(round(enough * players**1.5), 2 ** min(players, 40)), ""
    if players <= HOPELESS:
        fits, work = expected(game(), budget)
        if (fits := fits * min(1, (budget.seconds or math.inf) / work)) >= needed:
            why = f"the budget allows enough fits to rank {players:,} {what}"
            return catalog.choose("method", "shapley"), f"method=auto chose shapley: {why}."
        allowed = f", and the budget allows {about(fits)}"
    name = scaling(problem, budget)
    even = problem.metric.name in ("auroc", "average_precision", "balanced_accuracy", "f1")
    options = {"balanced": even} if name == "knn_shapley" else {}
    return catalog.choose("method", name, **options), (
        f"method=auto chose {name}, which {WHAT[name]}. method=shapley, or a larger budget, "
        "retrains your learner: it needs "
        f"{about(needed)} fits to rank {players:,} {what}{allowed}."
    )


def scaling(problem: Problem, budget: Budget) -> str:
    """The scorer that scales and comes nearest to Shapley's ranking on this data.

    That is `knn_shapley`, whatever the learner, unless a few huge or many idle features drown
    the distances.
    """
    data = problem.data
    name = "influence" if data.n_classes and isinstance(problem.learner, LinearModel) else "oob"
    if len(data.pool) > scope_of(catalog.choose("method", name)).most or _distances_tell(problem):
        return "knn_shapley"
    if name == "oob":
        work = LEAST_BAGS * problem.trainer.cost(np.array([len(data.pool)]), len(data.pool))[0]
        if work > (budget.seconds or MOST_WORK) or (budget.fits or LEAST_BAGS) < LEAST_BAGS:
            return "knn_shapley"
    return name


def _distances_tell(problem: Problem) -> bool:
    data, device = problem.data, problem.recipe.device_name
    rows = data.pool[np.random.default_rng(0).permutation(len(data.pool))[:TRIAL_ROWS]]
    rows = Rows(flat(rows.X), rows.y)
    held, seen = rows[: len(rows) // 3], rows[len(rows) // 3 :]
    if len(held) < 50 or not (np.ptp(held.y) and np.ptp(seen.y)):
        return True
    trial, metric = replace(data, pool=seen, valid=held), "auroc" if data.n_classes else "r2"
    learners = ({"name": "knn", "neighbors": 25}, "auto")
    recipes = (Recipe.of({"learner": own, "metric": metric, "device": device}) for own in learners)
    near, linear = (np.diff(Problem(trial, recipe).game.ends())[0] for recipe in recipes)
    return bool(near >= KEPT * linear or linear - near < LEAST_GAP)
