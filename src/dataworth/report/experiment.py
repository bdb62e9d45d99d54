"""The result of an experiment that makes several valuations."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dataworth.report.base import Columns, Drawing, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINT = ("plot", "line", "x", "y", "stderr")


@dataclass(eq=False, repr=False)
class Experiment(Result):
    """Lines on named plots, and a table of figures."""

    table: ClassVar[str] = "curves.csv"

    answer: str = ""
    figures: list[dict[str, Any]] = field(default_factory=list)
    axes: dict[str, dict[str, str]] = field(default_factory=dict)  # each plot's labels and scales
    points: list[tuple[Any, ...]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)

    def add(self, plot: str, line: str, x: Any, y: Any, stderr: Any = np.nan, **axes: str) -> None:
        self.axes[plot] = axes
        cells = np.broadcast_arrays(*(np.atleast_1d(own).astype(float) for own in (x, y, stderr)))
        self.points += [(plot, line, *point) for point in zip(*cells, strict=True)]

    def columns(self) -> Columns:
        return dict(zip(POINT, map(np.array, zip(*self.points, strict=True)), strict=True))

    def summary(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("answer", "figures", "axes", "notes")}
        return {"command": "value", **self.about, **own}

    @classmethod
    def restore(cls, summary: dict[str, Any], columns: Columns) -> Self:
        points = list(zip(*(columns[name] for name in POINT), strict=True))
        return cls(summary["answer"], summary["figures"], summary["axes"], points, summary["notes"])

    def finding(self) -> str:
        return self.answer

    def details(self) -> dict[str, Columns]:
        names = self.figures[0]
        return {"Figures": {name: np.array([row[name] for row in self.figures]) for name in names}}

    def drawings(self) -> dict[str, Drawing]:
        return {plot: partial(self._draw, plot) for plot in self.axes}

    def _draw(self, plot: str, axes: "Axes") -> None:
        table = self.columns()
        for line in dict.fromkeys(table["line"][table["plot"] == plot]):
            own = (table["plot"] == plot) & (table["line"] == line)
            x, y, stderr = (table[name][own] for name in POINT[2:])
            style: dict[str, Any] = {"color": "grey", "ls": "--"} if line == "random" else {}
            (drawn,) = axes.plot(x, y, marker=".", label=line, **style)
            axes.fill_between(x, y - stderr, y + stderr, color=drawn.get_color(), alpha=0.15, lw=0)
        axes.set(title=plot, **self.axes[plot])
        axes.legend()

    def __str__(self) -> str:
        import pandas as pd

        table = pd.DataFrame(self.figures).to_string(index=False, float_format="{:.3g}".format)
        return "\n".join([self.answer, *self.notes, "", table])

    __repr__ = __str__
