"""The result of `dataworth.select`."""

import shutil
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from dataworth.arrays import Array, Ints
from dataworth.data.conversations import conversations, write_json_lines
from dataworth.results.base import Result
from dataworth.results.manifest import Writer
from dataworth.results.tables import Columns, as_columns, write_table
from dataworth.selection.check import Line


@dataclass(eq=False, repr=False, kw_only=True)
class Selection(Result):
    """The chosen rows in the order of choice: `indices` are positions in the input.

    `check` holds a line for the selection and for each baseline. `held_out` lists, by role, the
    ids of the rows that were set aside. `status` is `complete`, `budget` or `partial`.
    """

    command, kind, table = "select", "Selection", "selection.csv"
    extras = ("selected_rows.csv", "selected.jsonl", "selected", "held_out.csv")
    summarised = (
        *("rows", "selector", "k", "pool", "status", "fits", "check_fits", "seconds"),
        *("check", "rehearsed", "notes", "duplicates", "held_out"),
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
        if data is not None and (items := conversations(data.pool)):
            chosen = [items[row] for row in np.sort(self.indices)]
            files["selected.jsonl"] = partial(write_json_lines, items=chosen)
        elif data is not None and data.cells is not None:
            cells = data.cells.iloc[data.positions.searchsorted(np.sort(self.indices))]
            columns = {str(name): column.to_numpy() for name, column in cells.items()}
            files["selected_rows.csv"] = partial(write_table, columns=columns)
        if data is not None and data.pictures is not None:
            for row in data.positions.searchsorted(self.indices):
                files[f"selected/{data.ids[row]}"] = partial(shutil.copyfile, data.pictures[row])
        roles = [(i, role) for role in ("valid", "test") for i in self.held_out.get(role, [])]
        if roles:
            files["held_out.csv"] = partial(write_table, columns=as_columns(roles, ("id", "role")))
        return files
