"""`method=auto`: Shapley where the budget gives a useful ranking, else a scorer that scales."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dataworth.budget import MAX_SAMPLING_WORK, Budget, about
from dataworth.data.dataset import Rows
from dataworth.data.matrices import flat, varies
from dataworth.learners.linear import LinearModel
from dataworth.problem import Problem
from dataworth.problem.config import TrainingConfig
from dataworth.valuation.base import Scorer, Subject, scorer_of
from dataworth.valuation.on_data.influence import Influence
from dataworth.valuation.on_data.oob import MIN_BAGS, OutOfBag
from dataworth.valuation.on_games.shapley import Shapley

RANKING_FITS = 4  # times n^1.5, after which two seeds agree at a Spearman correlation of about 0.8
TRIAL_ROWS = 1500  # on which neighbours are tried beside a linear model
MIN_GAIN_SHARE, MIN_GAP = 0.75, 0.08  # they fail with less of its gain than this, and by this much
POOR_NEIGHBOURS = "as nearest neighbours predict poorly on this data"


@dataclass(frozen=True)
class Auto(Scorer):
    name = "auto"
    suggested = False

    def settled(self, subject: Subject, budget: Budget) -> tuple[Scorer, list[str]]:
        shapley, problem, n = Shapley(), subject.problem, subject.n
        if problem is None:  # a bare game shows no rows, so there is nothing to fall back on
            return shapley, []
        if subject.has_sources:
            return shapley, ["method=auto chose shapley: sources are always valued by retraining."]
        # A stand-in ignores the learner, so a user who chose their own gets Shapley sooner.
        enough = RANKING_FITS / (1 if isinstance(problem.learner, LinearModel) else 2)
        needed, allowed = min(round(enough * n**1.5), 2 ** min(n, 40)), ""
        if n <= shapley.max_useful_players and (cost := shapley.cost(subject, budget)):
            if (fits := cost.fits * min(1, (budget.seconds or math.inf) / cost.work)) >= needed:
                why = f"the budget allows enough fits to rank {n:,} rows"
                return shapley, [f"method=auto chose shapley: {why}."]
            allowed = f", and the budget allows {about(fits)}"
        scorer, what = scalable_scorer(problem, budget)
        return scorer, [
            f"method=auto chose {scorer.name}, which {what}. method=shapley, or a larger budget, "
            f"retrains your learner: it needs {about(needed)} fits to rank {n:,} rows{allowed}."
        ]


def scalable_scorer(problem: Problem, budget: Budget) -> tuple[Scorer, str]:
    """The scorer that scales and comes nearest to Shapley's ranking, and what it does.

    That is `knn_shapley`, whatever the learner, unless nearest neighbours predict poorly.
    """
    n = len(problem.data.pool)
    linear = problem.data.n_classes and isinstance(problem.learner, LinearModel)
    if n <= (Influence if linear else OutOfBag).max_players and not _neighbours_predict(problem):
        if linear:
            return scorer_of("influence"), f"values rows from one fit, {POOR_NEIGHBOURS}"
        work = MIN_BAGS * problem.trainer.cost(np.array([n]), n)[0]
        if work <= (budget.seconds or MAX_SAMPLING_WORK) and (budget.fits or MIN_BAGS) >= MIN_BAGS:
            return scorer_of("oob"), f"rates how well each row is predicted, {POOR_NEIGHBOURS}"
    # Unbalanced votes call most of a rare class harmful, as accuracy does.
    neighbours = scorer_of("knn_shapley", balanced=problem.metric.class_balanced)
    return neighbours, "values rows for a nearest-neighbour model, and not for your learner"


def _neighbours_predict(problem: Problem) -> bool:
    data, device = problem.data, problem.config.device
    rows = data.pool[np.random.default_rng(0).permutation(len(data.pool))[:TRIAL_ROWS]]
    rows = Rows(flat(rows.X), rows.y)
    valid, pool = rows[: len(rows) // 3], rows[len(rows) // 3 :]
    if len(valid) < 50 or not (np.ptp(valid.y) and np.ptp(pool.y) and varies(pool.X)):
        return True
    trial, metric = replace(data, pool=pool, valid=valid), "auroc" if data.n_classes else "r2"
    configs = (
        TrainingConfig.of({"learner": own, "metric": metric, "device": device})
        for own in ({"name": "knn", "neighbors": 25}, "auto")
    )
    near, linear = (np.diff(Problem.of(trial, config).game.ends())[0] for config in configs)
    return bool(near >= MIN_GAIN_SHARE * linear or linear - near < MIN_GAP)
