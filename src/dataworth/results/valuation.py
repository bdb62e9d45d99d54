"""The result of `dataworth.value`."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.results.base import Result, Summary
from dataworth.results.manifest import Writer
from dataworth.results.tables import Columns
from dataworth.valuation.base import Meaning
from dataworth.valuation.intervals import Intervals
from dataworth.valuation.pricing.valuer import FILE, Valuer


@dataclass(eq=False, repr=False, kw_only=True)
class Valuation(Result):
    """A value, a standard error and an interval for each row, in input order.

    `status` says how the run ended: `exact`, `approximate` (a method with no sampling and no exact
    answer), `precision` (the target was reached), `budget`, or `partial` (it was interrupted).
    `error` is the typical standard error over the spread of the values.
    """

    command, kind, table, extras = "value", "Valuation", "values.csv", (FILE,)
    summarised = (
        *("rows", "method", "meaning", "status", "error", "precision", "fits", "seconds"),
        *("notes", "convergence", "facts", "evaluation", "fidelity"),
    )

    ids: Array
    labels: Array
    values: Floats
    stderr: Floats
    method: str
    meaning: Meaning
    seconds: float
    error: float = np.inf
    precision: float = 0.0
    convergence: list[dict[str, float]] = field(default_factory=list)
    extra: Columns = field(default_factory=dict)  # further columns
    facts: dict[str, float] = field(default_factory=dict)  # what the method found besides values
    evaluation: dict[str, Any] = field(default_factory=dict)  # what each check found
    valuer: Valuer | None = None  # prices new rows

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def fidelity(self) -> float | None:
        """The Spearman correlation of approximate values with real retrainings, if measured."""
        return self.evaluation.get("fidelity", {}).get("spearman")

    @property
    def p_negative(self) -> Floats:
        """The confidence that each value is below zero, by all that its interval covers."""
        stated = self.extra.get("p_wrong", self.extra.get("p_negative"))
        if stated is not None:
            return stated
        return Intervals.of(self.values, self.stderr, None).chance_below_zero()

    @property
    def low(self) -> Floats:
        """With `high`, a 95% interval for each value. NaN where there is none."""
        return self.extra.get("low", np.full(self.rows, np.nan))

    @property
    def high(self) -> Floats:
        return self.extra.get("high", np.full(self.rows, np.nan))

    @property
    def ranks(self) -> Array:
        """1 for the most valuable row, ties in input order, and None for a row with no value."""
        ranks = np.argsort(np.argsort(-self.values, kind="stable")) + 1
        missing = np.isnan(self.values)
        return np.where(missing, np.array(None), ranks) if missing.any() else ranks

    def columns(self) -> Columns:
        main = {"id": self.ids, "label": self.labels, "value": self.values, "stderr": self.stderr}
        return main | {"rank": self.ranks, "p_negative": self.p_negative} | self.extra

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        main = zip(("ids", "labels", "values", "stderr"), columns.values(), strict=False)
        measured = "low" in columns and np.isfinite(columns["low"].astype(float)).any()
        return {**dict(main), "extra": dict(list(columns.items())[5 if measured else 6 :])}

    def extra_files(self) -> dict[str, Writer]:
        return {} if self.valuer is None else {FILE: self.valuer.save}

    def summary(self) -> Summary:
        return super().summary() | {"meaning": vars(self.meaning)}

    @classmethod
    def restore(cls, summary: Summary, columns: Columns) -> Self:
        error = np.inf if summary["error"] is None else summary["error"]  # JSON has no infinity
        typed = {"error": error, "meaning": Meaning(**summary["meaning"])}
        return super().restore(summary | typed, columns)
