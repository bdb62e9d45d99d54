"""The result of `train.py`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dataworth.report.base import Columns, Drawing, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FACTS = ("scores", "rows", "pool", "history", "notes")
ROLES = {"valid": "validation", "test": "test"}


@dataclass(eq=False, repr=False)
class Training(Result):
    table: ClassVar[str] = "metrics.csv"

    scores: dict[str, float]  # by names such as valid/accuracy
    rows: int  # trained on
    pool: int
    history: list[dict[str, float]]  # what was logged in each epoch
    about: dict[str, Any]
    notes: list[str]

    def columns(self) -> Columns:
        return {
            "metric": np.array(list(self.scores)),
            "score": np.array(list(self.scores.values())),
        }

    def summary(self) -> dict[str, Any]:
        return {"command": "train", **self.about, **{name: getattr(self, name) for name in FACTS}}

    @classmethod
    def restore(cls, summary: dict[str, Any], columns: Columns) -> Self:
        about = {k: v for k, v in summary.items() if k not in (*FACTS, "format", "command")}
        return cls(about=about, **{name: summary[name] for name in FACTS})

    def finding(self) -> str:
        metric = self.about["metric"]
        if f"valid/{metric}" not in self.scores:  # version 0.1 stored a fixed set of figures
            metric = "r2" if self.about["task"] == "regression" else "accuracy"
        found = [(ROLES[role], self.scores.get(f"{role}/{metric}")) for role in ROLES]
        figures = " and ".join(
            f"{score:.4f} on {role} rows" for role, score in found if score is not None
        )
        return (
            f"Trained on {self.rows:,} of {self.pool:,} rows, {self.about['learner']} reaches "
            f"{metric} {figures}."
        )

    def drawings(self) -> dict[str, Drawing]:
        names = [name for name in (self.history or [{}])[-1] if name != "epoch"]
        return {name.replace("/", "_"): partial(self._draw, name) for name in names[:4]}

    def _draw(self, name: str, axes: "Axes") -> None:
        points = [(epoch["epoch"], epoch[name]) for epoch in self.history if name in epoch]
        axes.plot(*zip(*points, strict=True), marker=".")
        axes.set(title=name, xlabel="epoch")

    def metrics(self) -> dict[str, float | str]:
        return {"rows": self.rows, **self.scores}

    def __str__(self) -> str:
        width = max(16, *(len(name) + 2 for name in self.scores))
        lines = [f"  {name:<{width}}{score:.4f}" for name, score in self.scores.items()]
        return "\n".join([self.finding(), *self.notes, "", *lines])

    __repr__ = __str__
