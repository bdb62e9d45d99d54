"""The result of `dataworth.value`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.report.result import Columns, Drawing, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FACTS = ("method", "status", "error", "precision", "fits", "seconds", "notes", "convergence")
SHOWN = 5  # rows at each end of the terminal summary


@dataclass(eq=False, repr=False)
class Valuation(Result):
    """A value and a standard error for each row, in input order.

    `status` says why the run ended: `exact`, `precision` (the target was reached) or `budget`.
    `error` is the typical standard error over the spread of the values.
    """

    table: ClassVar[str] = "values.csv"

    ids: Array
    labels: Array
    values: Floats
    stderr: Floats
    method: str
    status: str
    error: float
    precision: float
    fits: int
    seconds: float
    convergence: list[dict[str, float]]
    about: dict[str, Any] = field(default_factory=dict)  # the data, learner, metric and seed
    extra: dict[str, Array] = field(default_factory=dict)  # further columns
    notes: list[str] = field(default_factory=list)

    @property
    def ranks(self) -> Array:
        """1 for the most valuable row, ties in input order, and None for a row with no value."""
        ranks = np.argsort(np.argsort(-self.values, kind="stable")) + 1
        missing = np.isnan(self.values)
        return np.where(missing, np.array(None), ranks) if missing.any() else ranks

    def columns(self) -> dict[str, Array]:
        own = {"id": self.ids, "label": self.labels, "value": self.values, "stderr": self.stderr}
        return own | {"rank": self.ranks} | self.extra

    def summary(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in FACTS}
        return {"command": "value", **self.about, "rows": len(self.ids), **own}

    @classmethod
    def restore(cls, summary: dict[str, Any], columns: Columns) -> Self:
        facts = {name: summary[name] for name in FACTS}
        if summary["error"] is None:
            facts["error"] = np.inf
        about = {k: v for k, v in summary.items() if k not in (*FACTS, "format", "command", "rows")}
        ids, labels, values, stderr = list(columns.values())[:4]
        extra = dict(list(columns.items())[5:])
        return cls(ids, labels, values, stderr, **facts, about=about, extra=extra)

    def finding(self) -> str:
        harmful = int((self.values + 1.96 * self.stderr < 0).sum())
        return f"{harmful:,} of {len(self.ids):,} rows are worth less than nothing. {self.ending()}"

    def drawings(self) -> dict[str, Drawing]:
        return {"values": self._draw_values}

    def _draw_values(self, axes: "Axes") -> None:
        axes.hist(self.values[np.isfinite(self.values)], bins=50)
        axes.set(title="Distribution of values", xlabel="value", ylabel="rows")

    def metrics(self) -> dict[str, float | str]:
        return {name: getattr(self, name) for name in ("status", "error", "fits", "seconds")}

    def ending(self) -> str:
        """Why the run ended, in a sentence."""
        if self.status == "exact":
            return "The values are exact: there is no sampling error."
        if self.status == "precision":
            return (
                f"Reached its precision: relative error {self.error:.3g} "
                f"(target {self.precision:g})."
            )
        reached = f"{self.error:.2g}" if self.error < 3 else "too large to measure"
        advice = " The ranking is mostly noise." if not self.error <= 1 else ""
        return (
            f"Stopped at its budget, short of its precision: relative error {reached} "
            f"(target {self.precision:g}).{advice} Raise budget.fits or budget.seconds for more."
        )

    def __str__(self) -> str:
        order = np.argsort(-self.values, kind="stable")[: np.isfinite(self.values).sum()]
        best, worst = order[:SHOWN], order[SHOWN:][::-1][:SHOWN]
        lines = [
            f"{self.method}: {len(self.ids):,} rows, {self.fits:,} fits in {self.seconds:.1f} s.",
            self.ending(),
            *self.notes,
        ]
        for title, rows in (("Most valuable", best), ("Least valuable", worst)):
            if len(rows):
                lines += ["", f"{title:<16}{'label':<12}{'value':>11}{'stderr':>10}"]
                lines += [self._line(row) for row in rows]
        return "\n".join(lines)

    __repr__ = __str__

    def _line(self, row: int) -> str:
        # `repr` keeps a cell's line breaks and terminal codes as text.
        name, label = (repr(str(cell))[1:-1] for cell in (self.ids[row], self.labels[row]))
        return f"  {name:<13} {label:<11} {self.values[row]:>+11.3g}{self.stderr[row]:>10.2g}"
