"""Scores for the selectors that rank or sample by them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dataworth import catalog
from dataworth.arrays import Floats
from dataworth.errors import InputError
from dataworth.games import Game, Restricted
from dataworth.games.closed_form import Runs
from dataworth.selection.base import Search
from dataworth.valuation import auto
from dataworth.valuation.estimate import Estimate
from dataworth.valuation.posed import Posed
from dataworth.valuation.driver import run
from dataworth.valuation.scope import check_scope, scope_of

LEAST_FITS = 16  # that a sampling scorer is given by default, however dear they are
ENOUGH = 0.15  # the error at which scores that are one step of a job rank as well as any


def typical_cost(game: Game) -> float:
    """Of one fit of a scorer, which draws small subsets more often than large ones."""
    return float(game.cost(np.ceil(np.geomspace(1, game.n, 16))).mean())


def estimate(search: Search, game: Game, method: catalog.Spec, parts: int | None) -> Estimate:
    """Run a scorer on one of `parts` equal shares of what the search has left.

    With no `parts` the scorer is the whole search, and has the budget that value.py would.
    """
    meter, budget = search.meter, search.meter.budget
    if parts:
        fits = meter.affordable(typical_cost(game)) // parts
        budget = replace(budget, fits=max(fits, 1 if budget.fits else LEAST_FITS), precision=ENOUGH)
        if not meter.budget.fits and catalog.name_of(method) == "loo":
            budget = meter.budget  # its length is fixed
    if budget.seconds:
        left = max(budget.seconds - meter.seconds, 0.01)
        budget = replace(budget, seconds=left / (parts or 1))
    scorer, problem = catalog.choose("method", method), search.problem
    problem = problem if game is search.game else None  # rows cannot be read above a core
    if scorer.name == "auto" and problem:
        scorer, why = auto.decide(problem, lambda: search.game, game.n, budget, "rows")
        search.notes.append(why)
    check_scope(scorer, problem, game.n, game.n)
    if problem and scope_of(scorer).reads == "rows":
        game, budget = Posed(problem), replace(budget, fits=meter.budget.fits)
    seed = int(search.rng.integers(2**31))
    outcome = run(scorer, game, budget, seed, None, interruptible=not parts)
    search.partial = outcome.status == "partial"
    if search.partial and np.isnan(outcome.estimate.values).all():
        raise KeyboardInterrupt
    return outcome.estimate


def scores(search: Search, method: catalog.Spec, parts: int | None = None) -> tuple[Runs, Floats]:
    """The open players and their scores, in the game that is left above the chosen rows."""
    chosen, name = search.chosen, catalog.name_of(method)
    if search.known and name:
        runs = search.open()
        if (exact := search.known.scores(name, runs.starts, chosen)) is not None:
            return runs, exact
    players = np.delete(search.everyone(f"selector.method={name}"), chosen)
    game = Restricted(search.game, players, chosen) if len(chosen) else search.game
    found = estimate(search, game, method, parts)
    if math.isfinite(found.error) and found.error > 1 and not len(chosen):
        search.notes.append("The scores are mostly noise: raise budget.fits or budget.seconds.")
    return Runs.each(players), found.values


def given_scores(search: Search, values: Any) -> tuple[Runs, Floats]:
    """One score for each row. NaN ranks last."""
    if np.shape(values) != (search.n,) or np.asarray(values).dtype.kind not in "iuf":
        raise InputError(f"selector.values must hold one number for each of the {search.n} rows.")
    return Runs.each(np.arange(search.n)), np.asarray(values, np.float64)
