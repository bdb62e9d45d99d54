"""An experiment of several valuations, in words and pictures."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dataworth.report.base import Report
from dataworth.report.plots import Drawing
from dataworth.results.experiments import POINT, Experiment
from dataworth.results.tables import Columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ExperimentReport(Report, Experiment):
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
