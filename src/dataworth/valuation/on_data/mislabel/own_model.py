"""The user's own model as evidence: their learner by folds, or predictions that they made."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.given import plain
from dataworth.data.splits import leaving_out
from dataworth.errors import InputError, first_line
from dataworth.learners.linear import LinearModel
from dataworth.problem import Problem

SETTING = "method.probabilities"


def adds_evidence(problem: Problem) -> bool:
    """The default, linear learner is among the base models already. A checkpoint is not fitted."""
    return not isinstance(problem.learner, LinearModel) and not problem.learner.has_checkpoint


def by_learner(problem: Problem, rows: Rows, fold: Ints) -> Floats:
    """(rows, K) predictions of the problem's learner, fitted without each row's fold."""
    from dataworth.training.retraining import out_of_fold_predictions

    if rows is not problem.data.pool:
        problem = problem.with_data(replace(problem.data, pool=rows, valid=None))
    return out_of_fold_predictions(problem.trainer, [leaving_out(fold, k) for k in np.unique(fold)])


def as_given(given: object, data: Dataset) -> Floats:
    """(n, K) for the pool's rows, from an array, a table or a file with a line for each row."""
    table = _read(Path(given)) if isinstance(given, str | Path) else plain(given)
    if hasattr(table, "columns") and data.classes is not None:
        table = _by_class(table, [str(label) for label in data.classes.tolist()])
    try:
        numbers = np.asarray(table, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{SETTING} is not all numbers ({first_line(error)}).") from error
    numbers = numbers[:, None] if numbers.ndim == 1 else numbers
    if data.n_classes == 2 and numbers.shape[1:] == (1,):
        numbers = np.hstack([1 - numbers, numbers])
    n, width = len(data.listed_ids), data.n_classes or 1
    if numbers.shape not in ((n, width), (len(data.pool), width)):
        raise InputError(
            f"{SETTING} has shape {numbers.shape}: give ({n}, {width}), a line for each training "
            f"row{' and a column for each class' if data.n_classes else ''}."
        )
    numbers = numbers[data.positions] if len(numbers) == n else numbers
    bad = ~np.isfinite(numbers).all(1)
    if data.n_classes:
        bad |= (numbers < 0).any(1) | (np.abs(numbers.sum(1) - 1) > 0.05)
    if bad.any():
        wanted = "probabilities that add up to 1" if data.n_classes else "finite numbers"
        raise InputError(f"{SETTING} is unusable in row {bad.argmax()}: give {wanted}.")
    return numbers


def _read(path: Path) -> Any:
    import pandas as pd

    try:
        if path.suffix == ".npy":
            return np.load(path.expanduser(), allow_pickle=False)
        return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{SETTING}={path} cannot be read ({first_line(error)}): give a .npy file, or a .csv "
            "or .parquet file with a header."
        ) from error


def _by_class(table: Any, names: list[str]) -> Any:
    """The columns that are named after the classes, if they are. Otherwise all, as they stand."""
    table = table.rename(columns=str)
    if set(names) <= set(table.columns):
        return table[names]
    return 1 - table if len(names) == 2 and list(table.columns) == names[:1] else table
