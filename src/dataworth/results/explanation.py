"""The result of `dataworth.explain`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dataworth.arrays import Floats
from dataworth.data.dataset import Dataset
from dataworth.results.base import Result
from dataworth.results.tables import Columns


@dataclass(eq=False, repr=False, kw_only=True)
class Explanation(Result):
    """`scores[q, i]` is the rise in the log-odds of query q's label that training row i brings.

    Without a label, that is of the predicted class. For numbers it is the rise in the prediction.
    Each of `queries` has its `id`, its `label` or None, what is `predicted`, and for a class its
    `margin`. `check` has a line for each query that was checked, with the `fewest` rows whose
    removal flipped it. `fits` counts the halves, and `other_fits` all else.
    """

    command, kind, table = "explain", "Explanation", "explanation.csv"
    arrays, extras = ("scores",), ("scores.npy",)
    summarised = (
        *("rows", "method", "status", "fits", "other_fits", "seconds", "notes"),
        *("queries", "check"),
    )

    method: str
    rows: int  # that the model is trained on
    queries: list[dict[str, Any]]
    top: Columns  # the rows most for and most against each query
    scores: Floats = field(default_factory=lambda: np.empty((0, 0)))
    check: list[dict[str, Any]] = field(default_factory=list)
    other_fits: int = 0
    seconds: float = 0.0
    query_data: Dataset | None = None  # whose pool is the queries, so that the page can show them

    def columns(self) -> Columns:
        return self.top

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        return {"top": columns}
