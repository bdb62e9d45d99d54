"""A trained model's scores, in words and pictures."""

from functools import partial
from typing import TYPE_CHECKING

from dataworth.report.base import Report, of_class
from dataworth.report.plots import Curve, Drawing
from dataworth.results.training import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROLES = {"valid": "validation", "test": "test"}


class TrainingReport(Report, Training):
    def finding(self) -> str:
        metric = self.about["metric"]
        if f"valid/{metric}" not in self.scores:  # format 1 stored a fixed set of figures
            metric = "r2" if self.about["task"] == "regression" else "accuracy"
        found = [(ROLES[role], self.scores.get(f"{role}/{metric}")) for role in ROLES]
        figures = " and ".join(
            f"{score:.4f} on {role} rows" for role, score in found if score is not None
        )
        return (
            f"Trained on {self.rows:,} of {self.pool:,} rows, {self.about['learner']} reaches "
            f"{metric}{of_class(self.about)} {figures}."
        )

    def drawings(self) -> dict[str, Drawing]:
        names = [name for name in (self.history or [{}])[-1] if name != "epoch"]
        return {name.replace("/", "_"): partial(self._draw, name) for name in names[:4]}

    def _draw(self, name: str, axes: "Axes") -> None:
        curve = self._curve(name)
        axes.plot(curve.x, curve.y, marker=".")
        axes.set(title=name, xlabel="epoch")

    def _curve(self, name: str) -> Curve:
        epochs = [epoch for epoch in self.history if name in epoch]
        x, y = ([epoch[key] for epoch in epochs] for key in ("epoch", name))
        return Curve(f"{name} by epoch", "epoch", name, x, y)

    def sweep_curves(self) -> list[Curve]:
        names = [name for name in (self.history or [{}])[-1] if name != "epoch"]
        return list(map(self._curve, sorted(names, key=lambda name: "loss" not in name)[:4]))

    def metrics(self) -> dict[str, float | str]:
        return {"rows": self.rows, **self.scores}

    def __str__(self) -> str:
        width = max(16, *(len(name) + 2 for name in self.scores))
        lines = [f"  {name:<{width}}{score:.4f}" for name, score in self.scores.items()]
        return "\n".join([self.finding(), *self.notes, "", *lines])
