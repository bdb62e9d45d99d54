"""What every command's result offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dataworth.data.dataset import Dataset
from dataworth.errors import unknown
from dataworth.files import write_text
from dataworth.report.files import types_of, write_summary, write_table
from dataworth.report.page import notebook, page
from dataworth.report.plots import Drawing as Drawing
from dataworth.report.plots import panel, pngs
from dataworth.report.rows import Columns as Columns
from dataworth.report.rows import sheet

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Result(ABC):
    """A subclass says what it found. Files, frames and plots follow from that."""

    table: ClassVar[str]  # the name of the main CSV file
    about: dict[str, Any]  # the data, learner, metric, seed and settings
    dataset: Dataset | None = None  # what the rows come from, so that the page can show them
    draw: Callable[[Mapping[str, Drawing]], dict[str, bytes]] = staticmethod(pngs)
    _pictures: dict[str, bytes]

    @abstractmethod
    def columns(self) -> Columns:
        """The main table."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """All the rest, as plain data, with the name of the `command`."""

    @classmethod
    @abstractmethod
    def restore(cls, summary: dict[str, Any], columns: Columns) -> Self:
        """The inverse of `summary` and `columns`."""

    @abstractmethod
    def finding(self) -> str:
        """The answer, in a sentence or two."""

    @abstractmethod
    def drawings(self) -> dict[str, Drawing]:
        """Each plot by name. Drawing one titles and labels the axes that it is given."""

    def details(self) -> dict[str, Columns]:
        """Small tables to show under the finding, by title."""
        return {}

    def metrics(self) -> dict[str, float | str]:
        """The figures by which runs are compared in a sweep."""
        return {}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns())

    def plot(self, name: str | None = None) -> "Figure":
        """A figure of every drawing, or of the one called `name`."""
        drawings = self.drawings()
        if name is not None and name not in drawings:
            raise unknown("plot", name, drawings)
        return panel(drawings if name is None else {name: drawings[name]})

    def pictures(self) -> dict[str, bytes]:
        """Each drawing as a PNG. They hold none of the user's cells or images."""
        if "_pictures" not in vars(self):
            bare = copy(self)  # with nothing heavy in it, in case it is sent to another process
            vars(bare).update(dataset=None, valuer=None)
            self._pictures = self.draw(bare.drawings())
        return self._pictures

    def shown_rows(self, most: int = 1000) -> Columns:
        """The rows at both ends beside the user's own cells, which are private."""
        shown = sheet(self.columns(), self.dataset, most)
        own = len(shown.names) - shown.own
        names = [*shown.names[:own], *(f"cell {name}" for name in shown.names[own:])]
        cells = zip(*shown.rows, strict=True)
        return {name: np.array(column, object) for name, column in zip(names, cells, strict=False)}

    def save(self, folder: str | Path, data: Dataset | None = None) -> None:
        """Write the main table, `summary.json` and `report.html`, for `dataworth.load` to read.

        `data` is what the rows come from, if the result does not hold it.
        """
        folder, columns = Path(folder).expanduser(), self.columns()
        self.dataset = data or self.dataset
        vars(self).pop("_pictures", None)  # the result may have changed since they were drawn
        folder.mkdir(parents=True, exist_ok=True)
        write_table(folder / self.table, columns)
        rows = len(next(iter(columns.values()), ()))
        stored = {"result": type(self).__name__, "rows": rows, "columns": types_of(columns)}
        write_summary(folder, self.summary() | {"stored": stored})
        write_text(folder / "report.html", page(self, self.dataset))

    def _repr_html_(self) -> str:
        return notebook(self)
