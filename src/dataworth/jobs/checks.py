"""Values judged by what the scorer never saw: the corruption, and test rows."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from dataworth.arrays import Floats
from dataworth.budget import RANKING_PRECISION, Budget
from dataworth.data.dataset import Dataset
from dataworth.data.holdout import hold_out
from dataworth.data.neighbours import sample
from dataworth.errors import InputError
from dataworth.evaluation.curves import PLANS, affordable_plan, curves
from dataworth.evaluation.detection import detection
from dataworth.games import Grouped, Restricted
from dataworth.problem import Problem
from dataworth.results.valuation import Valuation
from dataworth.valuation.base import Scorer
from dataworth.valuation.driver import Outcome
from dataworth.valuation.fidelity import least_work

Curves = bool | Literal["auto"]
Found = dict[str, Any] | str  # the curves, or a sentence on why there are none
# Modelled core-seconds for the curves: a share of the run's, and what the coarsest may take.
CURVES_SHARE, MIN_CURVES_WORK, MAX_CURVES_WORK = 0.01, 0.5, 10.0
# A rehearsal gets this share of the run's fits and at most this many rows. Unless it is asked
# for, it is left out if it would take more modelled core-seconds than these.
REHEARSAL_SHARE, REHEARSAL_ROWS, REHEARSAL_WORK = 1 / 6, 5000, 20.0
# The same for the fidelity check: a share of the run's, what any run may add, and the smallest's.
FIDELITY_SHARE, SMALL_FIDELITY_WORK, MAX_FIDELITY_WORK = 0.15, 8.0, 120.0
MIN_FIDELITY_ROWS = 8
SLOW = "The removal curves would be slow here: give curves=true to get them."
NO_TEST = "To have the values checked by removing rows, give test rows or curves=true."
NO_CHECK = "Give test rows to have the values checked by removal curves."


def detect(result: Valuation, data: Dataset) -> None:
    copies = None if data.copy_of is None else data.copy_of >= 0
    for kind, bad in (("flipped", data.flipped), ("copies", copies)):
        if data.groups is None and bad is not None and (found := detection(result.values, bad)):
            result.evaluation[kind] = found


def add_fidelity(
    result: Valuation, problem: Problem, scorer: Scorer, outcome: Outcome, wanted: Curves
) -> None:
    """Where the scorer valued the rows themselves, and not their sources."""
    values, work = outcome.estimate.values, outcome.work
    if len(values) != len(problem.data.pool) or len(values) < MIN_FIDELITY_ROWS:
        return
    if wanted is not True and least_work(problem) > max(work, MAX_FIDELITY_WORK):
        result.notes.append("A check by retraining would be slow here: give fidelity=true for one.")
        return
    # A few seconds buy a check with a standard error of 0.1, where the run itself took less.
    enough = min(4 * least_work(problem), SMALL_FIDELITY_WORK)
    rng = np.random.default_rng([problem.config.seed, 3])
    found = scorer.fidelity(problem, values, max(FIDELITY_SHARE * work, enough, 0.2), rng)
    judge = {"learner": problem.learner_name, "metric": problem.metric_label}
    result.evaluation["fidelity"] = vars(found) | judge


def on_test_rows(problem: Problem, values: Floats, wanted: Curves, work: float) -> Found:
    """`work` is what the values cost."""
    valued, groups = np.flatnonzero(np.isfinite(values)), problem.data.groups
    if len(valued) < 2 or (game := problem.test_game) is None:
        return NO_CHECK
    game = game if groups is None else Grouped(game, groups)
    if len(valued) < game.n:
        game = Restricted(game, valued, np.flatnonzero(~np.isfinite(values)))
    plan = (
        PLANS[0]
        if wanted is True
        else affordable_plan(game, max(CURVES_SHARE * work, MIN_CURVES_WORK))
    )
    if plan is None and affordable_plan(game, max(10 * CURVES_SHARE * work, MAX_CURVES_WORK)):
        plan = PLANS[-1]
    return SLOW if plan is None else curves(game, values[valued], *plan, problem.config.seed)


def rehearsed(
    problem: Problem,
    score: Callable[[Problem, Budget], Floats],
    spent: Budget,
    wanted: Curves,
    work: float,
) -> Found:
    """With no test rows, the curves of a shorter run that is kept from a fifth of the rows.

    The values themselves cannot be judged, as every row had a part in them.
    """
    data, everyone = problem.data, np.arange(len(problem.data.pool))
    if data.groups is not None and data.valid is None:  # a bad source's rows would judge it
        return NO_CHECK
    if wanted is not True and spent.fits and REHEARSAL_SHARE * work > REHEARSAL_WORK:
        return SLOW
    if data.groups is None and len(everyone) > REHEARSAL_ROWS:
        data = data.take(sample(everyone, REHEARSAL_ROWS, np.random.default_rng(0)))
    data = hold_out(data, 2, test=True).data
    if data.test is None:
        return NO_CHECK
    least = min(spent.fits or 0, len(data.pool) + 1)  # as leave-one-out needs
    fits = spent.fits and max(int(REHEARSAL_SHARE * spent.fits), least)
    budget = Budget(fits, spent.seconds and spent.seconds / 12, RANKING_PRECISION)
    shorter = problem.with_data(data)
    try:
        found = on_test_rows(shorter, score(shorter, budget), wanted, work)
    except InputError:  # the method's options do not suit fewer rows or fits
        return NO_CHECK
    rows = {"rows": len(data.pool), "test": len(data.test)}
    return found if isinstance(found, str) else found | {"rehearsal": rows}
