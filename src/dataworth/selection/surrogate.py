"""The game that an adaptive search climbs, in place of the user's own."""

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Rows
from dataworth.data.neighbours import sample
from dataworth.problem import Problem

ROWS_PER_PICK, MIN_SCORED_ROWS, MAX_SCORED_ROWS = 15, 2000, 20_000  # more picks fit more noise


def surrogate_objective(
    problem: Problem, trusted: Ints, k: int, rng: np.random.Generator
) -> Problem:
    """A smooth metric, on the validation rows and on trusted pool rows.

    Thousands of trials on a few hundred rows would fit those rows' noise. More rows prevent it.
    """
    data, metric = problem.data, problem.metric
    wanted = min(max(ROWS_PER_PICK * k, MIN_SCORED_ROWS), MAX_SCORED_ROWS)
    scored = data.pool[sample(trusted, max(wanted - len(data.valid or ()), 0), rng)]
    scored = scored if data.valid is None else data.valid.joined(scored)
    if metric.class_balanced and metric.needs == "labels":
        scored = _evened(scored, rng)
    return smoothed(problem.with_valid(scored))


def smoothed(problem: Problem) -> Problem:
    """With the learner's smooth metric in place of one that moves in steps."""
    smooth = problem.learner.smooth_metric
    return problem.with_metric(smooth) if problem.metric.stepped and smooth else problem


def _evened(rows: Rows, rng: np.random.Generator) -> Rows:
    """As many rows of each class, by repeating those of the small ones."""
    classes = np.unique(rows.y)
    members = (rng.permutation(np.flatnonzero(rows.y == label)) for label in classes)
    return rows[np.concatenate([np.resize(own, -(-len(rows) // len(classes))) for own in members])]
