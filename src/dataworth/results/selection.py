"""The result of `dataworth.select`."""

import shutil
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypedDict

import numpy as np

from dataworth.arrays import Array, Ints
from dataworth.results.base import Result
from dataworth.results.manifest import Writer
from dataworth.results.tables import Columns, as_columns, write_table
from dataworth.selection.check import Comparison, Line
from dataworth.selection.comparison import Verdict, Worth, verdict_of
from dataworth.selection.smallest import Attempt


class Subset(TypedDict):
    k: int
    ids: list[Any]
    indices: list[int]


class CurvePoint(TypedDict):
    """`low` and `high` bound the lead of `score` over `random`."""

    k: int
    score: float
    random: float
    low: float
    high: float


@dataclass(eq=False, repr=False, kw_only=True)
class Selection(Result):
    """The chosen rows in the order of choice: `indices` are positions in the input.

    `check` holds a line for the selection and for each baseline. `held_out` lists, by role, the
    ids of the rows that were set aside. `status` is `complete`, `budget` or `partial`.
    For a list of k the rows are those of the largest, and `selections` and `curve` have every size.
    """

    command, kind, table = "select", "Selection", "selection.csv"
    extras = ("selected_rows.csv", "selected", "held_out.csv", "selections")
    summarised = (
        *("rows", "selector", "k", "pool", "status", "fits", "check_fits", "seconds"),
        *("check", "rehearsed", "notes", "duplicates", "held_out"),
        *("verdict", "comparison", "curve", "selections", "tolerance", "attempts"),
    )

    ids: Array
    indices: Ints
    stages: Array
    selector: str
    k: int
    pool: int
    seconds: float
    check_fits: int = 0
    check: list[Line] = field(default_factory=list)
    rehearsed: bool = False  # the check is of the same choice made among fewer rows
    comparison: Comparison = field(default_factory=Comparison)
    curve: list[CurvePoint] = field(default_factory=list)
    selections: list[Subset] = field(default_factory=list)
    tolerance: float | None = None  # where k was `auto`
    attempts: list[Attempt] = field(default_factory=list)  # the sizes that `auto` tried
    extra: Columns = field(default_factory=dict)
    duplicates: dict[str, list[Any]] = field(default_factory=dict)
    held_out: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.ids)

    @property
    def scored_on(self) -> Literal["test", "valid"]:
        """The column of `check` to judge by."""
        return "test" if self.check and self.check[0]["test"] is not None else "valid"

    @property
    def score(self) -> float | None:
        """The selection's metric on the test rows, or on the validation rows if there are none."""
        return self.check[0][self.scored_on] if self.check else None

    @property
    def verdict(self) -> Verdict | None:
        """Against random rows: `better`, `no_gain` or `worse`. None if it was not checked."""
        return verdict_of(*self.interval) if self.interval else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """A 90% interval for the lead over a random subset."""
        lead = self.comparison.get("random")
        return (lead["low"], lead["high"]) if lead else None

    @property
    def worth(self) -> Worth | None:
        """How many random rows do as well, with bounds."""
        return self.comparison.get("worth")

    @property
    def meets_tolerance(self) -> bool | None:
        """For k="auto": whether the check's score was within the tolerance of that of all rows."""
        if self.tolerance is None or self.score is None or "all_rows" not in self.comparison:
            return None
        gain = self.comparison["all_rows"]["gain"]
        return -gain <= self.tolerance * abs(self.score - gain)

    def columns(self) -> Columns:
        order = np.arange(1, len(self.ids) + 1)
        main = {"id": self.ids, "order": order, "stage": self.stages, "position": self.indices}
        return main | self.extra

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        main = {"ids": columns["id"], "indices": columns["position"], "stages": columns["stage"]}
        return {**main, "extra": dict(list(columns.items())[4:])}

    def extra_files(self) -> dict[str, Writer]:
        """The chosen rows with all their columns, or their images, and the rows held out."""
        data, files = self.dataset, dict[str, Writer]()
        if data is not None and data.cells is not None:
            cells = data.cells.iloc[data.positions.searchsorted(np.sort(self.indices))]
            columns = {str(name): column.to_numpy() for name, column in cells.items()}
            files["selected_rows.csv"] = partial(write_table, columns=columns)
        if data is not None and data.pictures is not None:
            for row in data.positions.searchsorted(self.indices):
                files[f"selected/{data.ids[row]}"] = partial(shutil.copyfile, data.pictures[row])
        for subset in self.selections:
            listed = {"id": np.array(subset["ids"]), "position": np.array(subset["indices"])}
            files[f"selections/{subset['k']}.csv"] = partial(write_table, columns=listed)
        roles = [(i, role) for role in ("valid", "test") for i in self.held_out.get(role, [])]
        if roles:
            files["held_out.csv"] = partial(write_table, columns=as_columns(roles, ("id", "role")))
        return files
