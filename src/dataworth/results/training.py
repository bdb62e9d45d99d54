"""The result of `train.py`."""

from dataclasses import dataclass
from typing import Any

from dataworth.results.base import Result
from dataworth.results.tables import Columns, as_columns


@dataclass(eq=False, repr=False, kw_only=True)
class Training(Result):
    command, kind, table = "train", "Training", "metrics.csv"
    summarised = ("scores", "rows", "pool", "history", "notes")

    scores: dict[str, float]  # by names such as valid/accuracy
    rows: int  # trained on
    pool: int
    history: list[dict[str, float]]  # what was logged in each epoch

    def columns(self) -> Columns:
        return as_columns(self.scores.items(), ("metric", "score"))

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        return {}
