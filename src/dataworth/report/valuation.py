"""The result of `dataworth.value`."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.evaluation.curves import gaps
from dataworth.evaluation.detection import chance_below_zero
from dataworth.report.base import Columns, Drawing, Result, Writer
from dataworth.report.small_tables import as_text
from dataworth.report.value_plots import draw_curves, draw_sources, draw_values
from dataworth.valuation.pricing.valuer import FILE, Valuer

FACTS = (
    "method",
    "status",
    "error",
    "precision",
    "fits",
    "seconds",
    "notes",
    "convergence",
    "facts",
    "evaluation",
)
SHOWN = 5  # rows at each end of the terminal summary


@dataclass(eq=False, repr=False)
class Valuation(Result):
    """A value and a standard error for each row, in input order.

    `status` says why the run ended: `exact`, `precision` (the target was reached), `budget`, or
    `partial` (it was interrupted).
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
    facts: dict[str, Any] = field(default_factory=dict)  # what the method found besides values
    evaluation: dict[str, Any] = field(default_factory=dict)  # `curves`, `flipped` and `copies`
    valuer: Valuer | None = None  # prices new rows; `distributional` makes one

    @property
    def p_negative(self) -> Floats:
        """The confidence that each value is below zero, given its standard error."""
        return self.extra.get("p_wrong", chance_below_zero(self.values, self.stderr))

    @property
    def unit(self) -> str:
        return "sources" if self.about.get("grouped") else "rows"

    @property
    def ranks(self) -> Array:
        """1 for the most valuable row, ties in input order, and None for a row with no value."""
        ranks = np.argsort(np.argsort(-self.values, kind="stable")) + 1
        missing = np.isnan(self.values)
        return np.where(missing, np.array(None), ranks) if missing.any() else ranks

    def columns(self) -> dict[str, Array]:
        own = {"id": self.ids, "label": self.labels, "value": self.values, "stderr": self.stderr}
        return own | {"rank": self.ranks, "p_negative": self.p_negative} | self.extra

    def summary(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in FACTS}
        return {"command": "value", **self.about, "rows": len(self.ids), **own}

    @classmethod
    def restore(cls, summary: dict[str, Any], columns: Columns) -> Self:
        facts = {name: summary[name] for name in FACTS}
        if summary["error"] is None:
            facts["error"] = np.inf
        about = {k: v for k, v in summary.items() if k not in (*FACTS, "format", "command", "rows")}
        ids, labels, values, stderr = (columns[name] for name in ("id", "label", "value", "stderr"))
        extra = dict(list(columns.items())[6:])
        return cls(ids, labels, values, stderr, **facts, about=about, extra=extra)

    def extra_files(self) -> dict[str, Writer]:
        return {} if self.valuer is None else {FILE: self.valuer.save}

    def finding(self) -> str:
        total = f"{np.isfinite(self.values).sum():,} {self.unit}"
        if "review" in self.facts:
            return (
                f"Up to about {self.facts['expected_wrong']:,.0f} of {total} look mislabelled, and "
                f"fewer are if the classes overlap. Review the {self.facts['review']:,} with the "
                "lowest values."
            )
        if self.status == "partial":
            return self.ending()
        if self.method in ("oob", "random", "mislabel"):  # their zero means nothing
            return f"{total} are ranked by {self.method}. {self.ending()}"
        harmful = int((self.p_negative >= 0.975).sum())
        model = " to a nearest-neighbour model" if self.method == "knn_shapley" else ""
        verb = "is" if harmful == 1 else "are"
        return f"{harmful:,} of {total} {verb} worth less than nothing{model}. {self.ending()}"

    def checks(self) -> list[str]:
        """What the evaluation found, a sentence for each kind."""
        lines = self._imbalance()
        if found := self.evaluation.get("curves"):
            at = 1 + abs(np.array(found["share"][1:]) - 0.2).argmin()
            best, worst, random = (line[at] for line in found["removal"].values())
            if shorter := found.get("rehearsal"):
                lines.append(
                    f"No test rows were given, so the curves are those of a shorter run on "
                    f"{shorter['rows']:,} rows, scored on {shorter['test']:,} that it never saw."
                )
            lines.append(
                f"Test {self.about['metric']} is {found['removal']['random'][0]:.3f}. Dropping "
                f"{found['share'][at]:.0%} of the {self.unit} gives {worst:.3f} if they are the "
                f"least valuable, {best:.3f} if the most, and {random:.3f} at random."
            )
        for kind, what in (("flipped", "flipped labels"), ("copies", "copies")):
            if found := self.evaluation.get(kind):
                lines.append(
                    f"Low values find the {what} with AUROC {found['auroc']:.3f} "
                    f"and F1 {found['f1']:.3f}."
                )
        return lines

    def _imbalance(self) -> list[str]:
        """Where classes overlap, a small one loses votes, and its rows look harmful together."""
        harmful = self.p_negative >= 0.975
        rated = "review" in self.facts or self.method in ("oob", "random")
        if rated or harmful.sum() < 10 or self.about.get("task") != "classification":
            return []
        label, count = Counter(self.labels[harmful].tolist()).most_common(1)[0]
        share = harmful[self.labels == label].mean()
        if self.unit != "rows" or count < 0.75 * harmful.sum() or share < 0.33:
            return []
        return [
            f"Most harmful rows have the label {label!r}, and they are {share:.0%} of that class. "
            "Compare rows within a class, or use method=mislabel, before you drop any."
        ]

    def drawings(self) -> dict[str, Drawing]:
        drawings: dict[str, Drawing] = {}
        if not np.isfinite(self.values).any():
            return drawings
        if self.unit == "sources" and len(self.ids) <= 30:
            drawings["values"] = partial(draw_sources, self.values, self.stderr)
        else:
            drawings["values"] = partial(
                draw_values, self.values, self.extra.get("flipped"), self.unit
            )
        if found := self.evaluation.get("curves"):
            for kind in ("removal", "addition"):
                drawings[kind] = partial(draw_curves, found, kind, self.about["metric"], self.unit)
        return drawings

    def details(self) -> dict[str, Columns]:
        lines = self.checks()
        return {"Checks": {"check": np.array(lines)}} if lines else {}

    def metrics(self) -> dict[str, float | str]:
        found = {name: getattr(self, name) for name in ("status", "error", "fits", "seconds")}
        if curves := self.evaluation.get("curves"):
            found[f"test/{self.about['metric']}"] = curves["removal"]["random"][0]
        for kind, figures in self.evaluation.items():
            own = {f"{kind}/{name}": figure for name, figure in figures.items()}
            found |= gaps(figures) if kind == "curves" else own
        return found | {k: v for k, v in self.facts.items() if isinstance(v, int | float)}

    def ending(self) -> str:
        """Why the run ended, in a sentence."""
        if "review" in self.facts:
            return self.finding()
        if self.status == "partial":
            have = (
                "the values are rough"
                if np.isfinite(self.values).any()
                else "there are no values yet"
            )
            return f"The run was interrupted, so {have}."
        if self.method == "valuer":
            return "The values are predictions, and stderr is their typical held-out error."
        if self.method == "mislabel":
            return "share_wrong is the share of a source's labels that look wrong."
        if self.status == "exact":
            scope = " for the rows that judged them" if "data" in self.about else ""
            return f"The values are exact{scope}: there is no sampling error."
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
        fits = f", {self.fits:,} fits" if self.fits else ""
        lines = [
            f"{self.method}: {len(self.ids):,} {self.unit}{fits} in {self.seconds:.1f} s.",
            self.ending(),
            *self.notes,
            *self.checks(),
        ]
        shown = {"label": self.labels, "value": self.values, "stderr": self.stderr}
        ends = {"Most valuable": best, "Least valuable": worst}
        if "review" in self.facts:
            shown = {"label": self.labels} | {
                k: self.extra[k] for k in ("suggested_label", "p_wrong")
            }
            ends = {"Most suspect": order[::-1][: 2 * SHOWN]}
        elif self.unit == "sources":
            shown = {"rows": self.extra["rows"], "value": self.values, "stderr": self.stderr}
            ends = {"Source": order} if len(order) <= 2 * SHOWN else ends
        for title, rows in ends.items():
            if len(rows):
                table = {name: column[rows] for name, column in ({title: self.ids} | shown).items()}
                names = table.keys() & {title, "label", "suggested_label"}  # which are no amounts
                lines += ["", as_text(table | {name: table[name].astype(str) for name in names})]
        return "\n".join(lines)

    __repr__ = __str__
