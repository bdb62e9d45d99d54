"""The results of the papers' experiments."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dataworth.results.base import Result
from dataworth.results.tables import Columns, as_columns

POINT = ("plot", "line", "x", "y", "stderr")


@dataclass(eq=False, repr=False, kw_only=True)
class Experiment(Result):
    """Of several valuations: lines on named plots, and a table of figures."""

    command, kind, table = "value", "Experiment", "curves.csv"
    summarised = ("answer", "figures", "axes", "notes")

    answer: str = ""
    figures: list[dict[str, Any]] = field(default_factory=list)
    axes: dict[str, dict[str, str]] = field(default_factory=dict)  # each plot's labels and scales
    points: list[tuple[Any, ...]] = field(default_factory=list)

    def add(
        self,
        plot: str,
        line: str,
        x: ArrayLike,
        y: ArrayLike,
        stderr: ArrayLike = np.nan,
        **axes: str,
    ) -> None:
        self.axes[plot] = axes
        cells = np.broadcast_arrays(*(np.atleast_1d(own).astype(float) for own in (x, y, stderr)))
        self.points += [(plot, line, *point) for point in zip(*cells, strict=True)]

    def columns(self) -> Columns:
        return as_columns(self.points, POINT)

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        return {"points": list(zip(*columns.values(), strict=True))}


@dataclass(eq=False, repr=False, kw_only=True)
class Study(Result):
    """Of selectors on a family of games: each rule's mean utility as a share of the optimum."""

    command, kind, table = "select", "Study", "study.csv"
    summarised = ("title",)

    lines: Columns  # the swept setting, then rule, ratio, ci95 and bound
    title: str

    def columns(self) -> Columns:
        return self.lines

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        return {"lines": columns}
