"""What to explain when the user names nothing: the most confident mistakes on unseen rows."""

import numpy as np

from dataworth.arrays import Bools, Floats, Ints
from dataworth.budget import Ledger
from dataworth.data.queries import Queries
from dataworth.data.splits import folds
from dataworth.explanation.model import Model, margins, predictions
from dataworth.problem import Problem

MAX_WITHHELD_SHARE = 0.2  # of a class, which queries may take out of the training rows


def worst_mistakes(
    problem: Problem, members: Ints, count: int, ledger: Ledger
) -> tuple[Queries, Ints, str]:
    """The queries, the rows left to train on, and a sentence that says where they come from."""
    data = problem.data
    unseen = data.valid is not None or data.test is not None
    if not unseen and problem.learner.has_checkpoint:
        candidates, source = Queries.of_role(data, "pool"), "on the training rows themselves"
        outputs = Model(problem, members, data.pool).predicted(ledger)
        order = members[np.argsort(-_errors(outputs, data.pool.y)[members], kind="stable")]
    elif not unseen:
        candidates, outputs = Queries.of_role(data, "pool"), _out_of_fold(problem, ledger)
        errors = _errors(outputs, data.pool.y)
        order = members[np.argsort(-errors[members], kind="stable")]
        order = order[_spare(data.pool.y[order] if data.n_classes else 0 * order)]
        source = "in cross-validation. They are left out of training, so their own scores are 0"
    else:  # rows that are changed to mend a test row's prediction would flatter the test
        role = "test" if data.valid is None else "validation"
        candidates, source = Queries.of_role(data, role), f"on the {role} rows"
        outputs = Model(problem, members, candidates.rows).predicted(ledger)
        order = np.argsort(-_errors(outputs, candidates.rows.y), kind="stable")
    wrong = order[(predictions(outputs) != candidates.rows.y)[order]]
    chosen = (wrong if len(wrong) else order)[:count]
    what = "most confident mistakes" if data.n_classes else "largest errors"
    what = what if len(wrong) else "least confident predictions, as there is no mistake"
    kept = members if unseen or problem.learner.has_checkpoint else np.setdiff1d(members, chosen)
    return candidates.take(chosen), kept, f"The queries are the {what} {source}."


def _out_of_fold(problem: Problem, ledger: Ledger) -> Floats:
    predicted = problem.out_of_fold_predictions
    ledger.charge(int(folds(problem.data).max()) + 1, 0)
    return np.log(predicted + 1e-300) if problem.data.n_classes else predicted


def _errors(outputs: Floats, y: Floats) -> Floats:
    return -margins(outputs, y) if outputs.shape[-1] > 1 else abs(outputs[:, 0] - y)


def _spare(labels: Ints) -> Bools:
    """The first few rows of each class."""
    spare = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        spare[rows[: int(MAX_WITHHELD_SHARE * len(rows))]] = True
    return spare
