"""The game that steers an adaptive search, in place of the user's own."""

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Rows
from dataworth.data.neighbours import sample
from dataworth.learners.estimators import Estimator
from dataworth.learners.knn import Knn
from dataworth.training.problem import Problem

STEPPED = ("accuracy", "balanced_accuracy", "f1", "auroc", "average_precision")
EVEN_HANDED = ("balanced_accuracy", "f1")  # a small class counts as much as a large one
PER_PICK, FEWEST, MOST = 15, 2000, 20_000  # rows to steer by, as more picks fit more noise


def steering(problem: Problem, trusted: Ints, k: int, rng: np.random.Generator) -> Problem:
    """A smooth metric, on the validation rows and on trusted pool rows.

    Thousands of trials on a few hundred rows would fit those rows' noise. More rows prevent it.
    """
    data, name = problem.data, problem.metric.name
    if data.valid is not None:
        lacking = min(max(PER_PICK * k, FEWEST), MOST) - len(data.valid)
        scored = data.valid.joined(data.pool[sample(trusted, max(lacking, 0), rng)])
        if name in EVEN_HANDED:
            scored = _evened(scored, rng)
        problem = problem.with_valid(scored)
    learner = problem.learner
    if name not in STEPPED or (
        isinstance(learner, Estimator) and not learner.offers("predict_proba")
    ):
        return problem
    # Votes of trees or neighbours are often 0 or 1, where the log-loss has no useful slope.
    return problem.with_metric("brier" if isinstance(learner, Estimator | Knn) else "log_loss")


def _evened(rows: Rows, rng: np.random.Generator) -> Rows:
    """As many rows of each class, by repeating those of the small ones."""
    classes = np.unique(rows.y)
    members = (rng.permutation(np.flatnonzero(rows.y == label)) for label in classes)
    return rows[np.concatenate([np.resize(own, -(-len(rows) // len(classes))) for own in members])]
