"""A valuation from start to end."""

import numpy as np

from dataworth.catalog import Choice
from dataworth.games import Game
from dataworth.report.valuation import Valuation
from dataworth.training.problem import Problem
from dataworth.valuation.budget import Budget
from dataworth.valuation.run import Watcher, run


def value_game(
    game: Game, method: Choice, budget: Budget, seed: int, watch: Watcher | None
) -> Valuation:
    outcome = run(method, game, budget, seed, watch)
    estimate, last = outcome.estimate, outcome.curve[-1]
    # A curve needs few points, however long the run.
    points = [point for point in outcome.curve if np.isfinite(point.error)]
    points = list({point.fits: point for point in points[::-1][:: 1 + len(points) // 200]}.values())
    notes = [estimate.note] if estimate.note else []
    if not estimate.values.any():
        notes.append("Every value is zero: no subset that was tried changed the metric.")
    return Valuation(
        ids=getattr(game, "names", np.arange(game.n)),
        labels=np.full(game.n, ""),
        values=estimate.values,
        stderr=estimate.stderr,
        method=method.name,
        status=outcome.status,
        error=estimate.error,
        precision=budget.target,
        fits=last.fits,
        seconds=last.seconds,
        convergence=[
            {"fits": p.fits, "seconds": p.seconds, "error": p.error} for p in points[::-1]
        ],
        about={"seed": seed},
        notes=notes,
    )


def value_problem(
    problem: Problem, method: Choice, budget: Budget, watch: Watcher | None
) -> Valuation:
    data = problem.data
    result = value_game(problem.game, method, budget, problem.recipe.seed, watch)
    result.ids, result.labels = data.ids, data.labels
    result.about |= {
        "data": data.name,
        "task": data.task,
        "learner": problem.learner_name,
        "metric": problem.metric.name,
    }
    if data.flipped is not None:
        result.extra["flipped"] = data.flipped
    if data.copy_of is not None:
        result.extra["copy_of"] = np.where(data.copy_of < 0, np.array(None), data.ids[data.copy_of])
    if data.valid is None:
        result.notes.append("No validation rows were given, so each fold took that role in turn.")
    return result
