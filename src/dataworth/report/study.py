"""A study of selectors, in words and pictures."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from dataworth.report.base import Report
from dataworth.report.plots import Drawing
from dataworth.report.small_tables import as_text
from dataworth.results.experiments import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class StudyReport(Report, Study):
    @property
    def over(self) -> str:
        return next(iter(self.lines))

    def metrics(self) -> dict[str, float | str]:
        return dict(zip(self.lines["rule"].tolist(), self.lines["ratio"].tolist(), strict=True))

    def finding(self) -> str:
        shares = "; ".join(f"{rule} {ratio:.3g}" for rule, ratio in self.metrics().items())
        last = self.lines[self.over][-1]
        return f"{self.title}. Shares of the optimum at {self.over}={last}: {shares}."

    def drawings(self) -> dict[str, Drawing]:
        return {"study": self._draw}

    def _draw(self, axes: "Axes") -> None:
        markers, dashes = cycle("os^vDP"), cycle(["--", ":", "-."])
        for rule in dict.fromkeys(self.lines["rule"].tolist()):
            own = {name: column[self.lines["rule"] == rule] for name, column in self.lines.items()}
            x, y = own[self.over], own["ratio"]
            if np.all(own["bound"]):
                axes.plot(x, y, next(dashes), color="0.3", label=rule)
            else:
                style = f"{next(markers)}-"
                axes.errorbar(x, y, own["ci95"], fmt=style, mfc="none", capsize=2, label=rule)
        axes.set(title=self.title, xlabel=self.over, ylabel="share of the optimum")
        axes.set_ylim(-0.03, 1.08)
        axes.legend(fontsize="small")

    def __str__(self) -> str:
        return f"{self.finding()}\n\n{as_text(self.lines)}"
