"""From what a Python caller passes to a data set."""

from typing import Any

from dataworth.data.dataset import Dataset, Pair, Task, assemble
from dataworth.errors import InputError
from dataworth.settings import check

DATA_KEYWORDS = ("valid", "test", "groups", "task")


def given(
    X: Any,
    y: Any,
    expected: Task | None,
    valid: Pair | None = None,
    test: Pair | None = None,
    groups: Any = None,
    task: Task | None = None,
) -> Dataset:
    """`expected` is the task that the learner or the metric implies."""
    check("task", task, Task | None)
    if isinstance(X, Dataset):
        if y is not None or valid is not None or test is not None:
            raise InputError(
                "A data set already holds its labels and held-out rows: give it alone."
            )
        return X.with_groups(groups)
    if y is None:
        raise InputError("The labels are missing: give X and y.")
    return assemble((X, y), valid, test, task=task or expected).with_groups(groups)
