"""`dataworth.value`"""

from dataclasses import replace
from typing import Any

from dataworth import catalog
from dataworth.api.game import split_keywords, subject_of
from dataworth.games import Game
from dataworth.jobs.checks import Curves
from dataworth.jobs.value import plan_for, value_game, value_plan
from dataworth.report.progress import progress_bar
from dataworth.report.valuation import Valuation
from dataworth.settings import Natural, check
from dataworth.valuation.budget import Budget


def value(
    X: Any,
    y: Any = None,
    *,
    method: str | None = None,
    fits: int | None = None,
    seconds: float | None = None,
    precision: float | None = None,
    seed: int | None = None,
    curves: Curves | None = None,
    progress: bool = False,
    **options: Any,
) -> Valuation:
    """Value each row of (X, y), or each player of a game.

    `fits` and `seconds` cap the run, and it stops early at the relative error `precision`. Other
    keywords are those of `game`, and the method's own options. `curves` says whether to check the
    values by removing and adding rows. `groups=` values sources.
    """
    setup, own = split_keywords(options)
    usual = catalog.settings("value")
    scorer = catalog.choose("method", method or usual["method"], **own)
    budget, seed = Budget(fits, seconds, precision), usual["seed"] if seed is None else seed
    check("seed", seed, Natural)
    curves = usual["curves"] if curves is None else curves
    check("curves", curves, Curves)
    subject = subject_of(X, y, setup | {"seed": seed})
    with progress_bar(scorer.name, progress) as watch:
        if isinstance(subject, Game):
            return value_game(subject, scorer, budget, seed, watch, interruptible=True)
        plan = replace(plan_for(subject, scorer, budget, curves), interruptible=True)
        return value_plan(subject, plan, budget, watch)
