"""An experiment that runs several selectors over a family of the paper's games."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dataworth import catalog
from dataworth.budget import Budget, Ledger
from dataworth.errors import InputError, unknown
from dataworth.games.closed_form import ClosedFormGame
from dataworth.papers.search import WithClosedForms
from dataworth.results.experiments import Study
from dataworth.results.tables import as_columns
from dataworth.selection.base import Picks, final, selector_of
from dataworth.settings import Count


def study(
    game: Mapping[str, Any],
    seed: int,
    title: str,
    over: str,
    values: Sequence[float],
    draws: Count,
    selectors: Mapping[str, Any],
    bounds: Mapping[str, str],
) -> Study:
    """Each draw has its own tie-breaks and, if the game is random, its own instance.

    A selector's `fits` caps its queries, as a multiple of n k. A `policy` is a function's path.
    """
    if over not in game:
        raise unknown("study.over", over, [key for key in game if key not in ("name", "_target_")])
    rng, lines = np.random.default_rng(seed), []
    for value in values:
        build = catalog.choose("game", game, **{over: value})
        seeds = rng.integers(2**31, size=draws).tolist()
        games = [
            build.target(**build.options | {"seed": s}) if "seed" in game else build()
            for s in seeds
        ]
        if not all(isinstance(one, ClosedFormGame) and one.k for one in games):
            raise InputError("A study needs a game that is built for one k, such as game=layered.")
        optimum = np.mean([one.optimum(one.k) for one in games]) or np.nan
        for rule, spec in selectors.items():
            shares = np.array([_utility(one, spec, rng) for one in games]) / optimum
            lines.append((value, rule, shares.mean(), 1.96 * shares.std() / draws**0.5, False))
        for rule, path in bounds.items():
            lines.append((value, rule, catalog.resolve("study.bounds", path)(games[0]), 0.0, True))
    table = as_columns(lines, (over, "rule", "ratio", "ci95", "bound"))
    return Study(lines=table, title=title, about={"seed": seed})


def _utility(game: ClosedFormGame, spec: Mapping[str, Any], rng: np.random.Generator) -> float:
    assert game.k
    options = dict(spec)
    queries = options.pop("fits", None)
    if "policy" in options:
        rows = catalog.resolve("study.selectors", options["policy"])(game, game.k, rng)
    else:
        ledger = Ledger(Budget(queries and queries * game.n * game.k))
        search = WithClosedForms(game).search(game.k, rng, ledger)
        rows = final(selector_of(options).picks(search), Picks(game.k)).rows
    return float(game([rows])[0])
