"""The result of `dataworth.select`."""

import shutil
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dataworth.arrays import Array, Ints
from dataworth.results.tables import write_table
from dataworth.report.base import Columns, Drawing, Result, Writer
from dataworth.report.small_tables import as_columns, as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FACTS = (
    *("selector", "k", "pool", "status", "fits", "check_fits", "seconds"),
    *("check", "notes", "duplicates", "held_out"),
)
ENDINGS = {
    "budget": "Time ran out, so this is the best choice found until then.",
    "partial": "Interrupted: this choice is partial and was not checked.",
}


@dataclass(eq=False, repr=False)
class Selection(Result):
    """The chosen rows in the order of choice: `indices` are positions in the input.

    `check` holds a line for the selection and for each baseline. `held_out` lists, by role, the
    ids of the rows that were set aside. `status` is `complete`, `budget` or `partial`.
    """

    table: ClassVar[str] = "selection.csv"

    ids: Array
    indices: Ints
    stages: Array
    selector: str
    k: int
    pool: int
    status: str
    fits: int
    check_fits: int
    seconds: float
    check: list[dict[str, Any]]
    about: dict[str, Any] = field(default_factory=dict)
    extra: Columns = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    duplicates: dict[str, list[Any]] = field(default_factory=dict)
    held_out: dict[str, list[Any]] = field(default_factory=dict)

    def columns(self) -> Columns:
        order = np.arange(1, len(self.ids) + 1)
        own = {"id": self.ids, "order": order, "stage": self.stages, "position": self.indices}
        return own | self.extra

    def summary(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in FACTS}
        return {"command": "select", **self.about, "rows": len(self.ids), **own}

    @classmethod
    def restore(cls, summary: dict[str, Any], columns: Columns) -> Self:
        about = {k: v for k, v in summary.items() if k not in (*FACTS, "format", "command", "rows")}
        own = columns["id"], columns["position"], columns["stage"]
        extra = dict(list(columns.items())[4:])
        return cls(*own, **{name: summary[name] for name in FACTS}, about=about, extra=extra)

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
        roles = [(i, role) for role in ("valid", "test") for i in self.held_out.get(role, [])]
        if roles:
            files["held_out.csv"] = partial(write_table, columns=as_columns(roles, ("id", "role")))
        return files

    @property
    def scored_on(self) -> str:
        """The column of `check` to judge by."""
        return "test" if self.check and self.check[0]["test"] is not None else "valid"

    @property
    def score(self) -> float | None:
        """The selection's metric on the test rows, or on the validation rows if there are none."""
        return self.check[0][self.scored_on] if self.check else None

    @property
    def _measure(self) -> str:
        rows = "Test" if self.scored_on == "test" else "Validation"
        return f"{rows} {self.about['metric']}" if "metric" in self.about else "Utility"

    def finding(self) -> str:
        text = f"{self.selector} chose {len(self.ids):,} of {self.pool:,} rows."
        if len(self.ids) < self.k:
            text += f" That is fewer than k={self.k:,}."
        if self.check:
            mean, spread = self.check[1][self.scored_on], self.check[1]["spread"]
            text += (
                f" {self._measure} is {self.score:.4g}, against {mean:.4g} ± {spread:.2g} for "
                "random rows."
            )
            if self.check[0][self.scored_on] < mean - spread - 1e-9 and self.selector != "random":
                text += " That is worse than random."
            if self.scored_on == "valid" and "metric" in self.about:
                text += " No rows could be spared for a test, so that figure flatters the choice."
        return " ".join([text, ENDINGS.get(self.status, "")]).strip()

    def details(self) -> dict[str, Columns]:
        tables = {}
        if self.check:
            names = ["subset", "rows", "fits", "valid", "test", "spread"]
            names = [name for name in names if name != "test" or self.scored_on == "test"]
            shown = (
                names if "metric" in self.about else [n.replace("valid", "utility") for n in names]
            )
            lines = [[line[name] for name in names] for line in self.check]
            tables["Beside the alternatives"] = as_columns(lines, shown)
        tables["Stages"] = as_columns(Counter(self.stages.tolist()).items(), ("stage", "rows"))
        if self.duplicates:
            tables["Clusters of copies"] = {k: np.array(v) for k, v in self.duplicates.items()}
        return tables

    def drawings(self) -> dict[str, Drawing]:
        return {"check": self._draw_check} if self.check else {"stages": self._draw_stages}

    def _draw_check(self, axes: "Axes") -> None:
        for place, line in enumerate(self.check):
            score, colour = line[self.scored_on], "C0" if place == 0 else "0.45"
            axes.errorbar(score, place, xerr=line["spread"], fmt="o", color=colour, capsize=4)
            shift = {"xytext": (0, 8), "textcoords": "offset points", "ha": "center"}
            axes.annotate(f"{score:.4g}", (score, place), **shift)  # type: ignore[arg-type]
        axes.set_yticks(range(len(self.check)), [line["subset"] for line in self.check])
        axes.margins(x=0.1)
        axes.set(title=f"{self.k:,} rows, chosen in each way", xlabel=self._measure)
        axes.set_ylim(len(self.check) - 0.5, -0.7)

    def _draw_stages(self, axes: "Axes") -> None:
        counts = Counter(self.stages.tolist())
        axes.bar(list(counts), list(counts.values()))
        axes.set(title="Rows by the stage that chose them", xlabel="stage", ylabel="rows")

    def metrics(self) -> dict[str, float | str]:
        own = {name: getattr(self, name) for name in ("status", "k", "fits", "seconds")}
        for place, line in enumerate(self.check):
            name = line["subset"].split()[0].replace("-", "") if place else "selection"
            figures = {key: line[key] for key in ("valid", "test", "spread")}
            own |= {f"{key}/{name}": x for key, x in figures.items() if x is not None}
        return own

    def __str__(self) -> str:
        spent = f"{self.fits:,} fits in {self.seconds:.1f} s"
        spent += f", and {self.check_fits:,} more for the check." if self.check else "."
        tables = [as_text(table) for table in list(self.details().values())[: 1 + bool(self.check)]]
        return "\n\n".join(["\n".join([self.finding(), spent, *self.notes]), *tables])

    __repr__ = __str__
