"""The result of `dataworth.clean`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict

import numpy as np

from dataworth.arrays import Array, Bools, Ints
from dataworth.cleaning.change import Change
from dataworth.data.dataset import Dataset
from dataworth.results.base import Result
from dataworth.results.cleaned_rows import cleaned_files
from dataworth.results.manifest import Writer
from dataworth.results.tables import Columns

if TYPE_CHECKING:
    from dataworth.cleaning.verdict import Line


class Trial(TypedDict):
    """A change that was tried, and its gain on the folds that chose among them."""

    action: str
    share: float
    gain: float
    chosen: bool


@dataclass(eq=False, repr=False, kw_only=True)
class Cleaning(Result):
    """Arrays have every input row, in its order. After `no_gain` they change nothing, while
    `after` and `interval` are still those of the best change that was tried.

    `comparison` has a line for each way to train, scored on `judge_rows` rows of the role `judges`.
    `smoothed` is the cleaned rows' line by the smoothed metric, if the metric counts predictions.
    """

    command, kind, table = "clean", "Cleaning", "changes.csv"
    extras = ("cleaned.csv", "cleaned")
    summarised = (
        *("verdict", "before", "after", "interval", "action", "rows", "dropped", "relabelled"),
        *("judges", "judge_rows", "clean_rows", "status", "fits", "seconds"),
        *("comparison", "smoothed", "trials", "notes"),
    )

    verdict: Literal["improved", "no_gain", "applied"]
    ids: Array
    keep: Bools
    labels: Array
    given_labels: Array
    reasons: Array
    ranks: Ints  # of the changed rows from 1, the surest first. 0 for the others
    seconds: float
    action: str | None = None
    comparison: "list[Line]" = field(default_factory=list)
    smoothed: "Line | None" = None
    trials: list[Trial] = field(default_factory=list)
    judges: Literal["test", "validation", "training"] = "test"
    judge_rows: int = 0
    clean_rows: int = 0

    @classmethod
    def of(cls, data: Dataset, change: Change, **fields: Any) -> Self:
        y = np.where(change.keep, change.y, data.pool.y)
        changed = np.flatnonzero(~change.keep | (y != data.pool.y))
        ranks = np.zeros(len(y), np.int64)
        ranks[changed[np.argsort(change.ranks[changed])]] = 1 + np.arange(len(changed))
        return cls(
            ids=data.listed_ids,
            keep=data.listed(change.keep, True).astype(bool),
            labels=data.listed(y if data.classes is None else data.classes[y]),
            given_labels=data.listed(data.labels),
            reasons=data.listed(np.where(ranks > 0, change.reasons, ""), ""),
            ranks=data.listed(ranks, 0).astype(np.int64),
            dataset=data,
            **fields,
        )

    @property
    def before(self) -> float | None:
        return self.comparison[0]["score"] if self.comparison else None

    @property
    def after(self) -> float | None:
        return self.comparison[1]["score"] if self.comparison else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Of `after` less `before`."""
        return (self.comparison[1]["low"], self.comparison[1]["high"]) if self.comparison else None

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def dropped(self) -> int:
        return int(np.count_nonzero(~self.keep))

    @property
    def relabelled(self) -> int:
        return int(np.count_nonzero(self.ranks[self.keep]))

    def columns(self) -> Columns:
        actions = np.where(self.keep, np.where(self.ranks > 0, "relabel", "keep"), "drop")
        return {
            "id": self.ids,
            "action": actions,
            "label": self.given_labels,
            "new_label": np.where(actions == "relabel", self.labels.astype(object), None),  # type: ignore[call-overload]
            "reason": self.reasons,
            "rank": np.where(self.ranks > 0, self.ranks.astype(object), None),  # type: ignore[call-overload]
        }

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        labels, relabelled = columns["label"].copy(), columns["action"] == "relabel"
        labels[relabelled] = columns["new_label"][relabelled]
        return {
            "ids": columns["id"],
            "keep": columns["action"] != "drop",
            "labels": labels,
            "given_labels": columns["label"],
            "reasons": columns["reason"],
            "ranks": np.array([rank or 0 for rank in columns["rank"]], np.int64),
        }

    def extra_files(self) -> dict[str, Writer]:
        if self.dataset is None:
            return {}
        return cleaned_files(self.dataset, self.keep, self.labels, self.keep & (self.ranks > 0))
