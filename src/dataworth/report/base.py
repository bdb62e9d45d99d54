"""What every command's result offers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dataworth.data.dataset import Dataset
from dataworth.errors import InputError, unknown
from dataworth.files import write_text
from dataworth.results.manifest import ResultFolder
from dataworth.results.manifest import Writer as Writer
from dataworth.report import page as pages
from dataworth.results.tables import summary_text, types_of, write_table
from dataworth.report.plots import Drawing as Drawing
from dataworth.report.plots import panel, pngs
from dataworth.report.rows import Columns as Columns
from dataworth.report.rows import sheet
from dataworth.results.saved import PAGE, SUMMARY, SWEEP, csv_rows, saved_summary, unlisted_files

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

    def extra_files(self) -> dict[str, Writer]:
        """What to save beside the table, the summary and the page, by path within the folder."""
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

    def save(self, folder: str | Path, data: Dataset | None = None, *, page: bool = True) -> None:
        """Write the main table, `summary.json` and `report.html`, for `dataworth.load` to read.

        They replace the folder's earlier result. If a file of the user's is in the way, nothing is
        written. `data` is what the rows come from, if the result does not hold it. `page=False`
        writes only the table and the summary, which is quick.
        """
        path, columns = Path(folder).expanduser(), self.columns()
        if (path / SWEEP).exists():
            raise InputError(f"{folder} holds a sweep: save to another folder.")
        self.dataset = data or self.dataset
        vars(self).pop("_pictures", None)  # the result may have changed since they were drawn
        rows = len(next(iter(columns.values()), ()))
        stored = {"result": type(self).__name__, "rows": rows, "columns": types_of(columns)}
        summary = summary_text(self.summary() | {"stored": stored})
        files = (self.extra_files() if page else {}) | {
            self.table: partial(write_table, columns=columns),
            SUMMARY: partial(write_text, text=summary),
        }
        target = ResultFolder(path, unlisted_files, _inputs_in(path, self.dataset))
        target.require_free([PAGE])
        # A result that was loaded from here cannot write the user's rows again, so they stay.
        unchanged = saved_summary(path) == json.loads(summary)
        target.replace(files, keep=target.digests.keys() - {PAGE} if unchanged else ())
        if page:  # last, so that a failure in drawing loses nothing
            html = pages.page(self, self.dataset)
            target.replace({PAGE: partial(write_text, text=html)}, keep=target.digests)

    def _repr_html_(self) -> str:
        return pages.notebook(self)


def _inputs_in(folder: Path, data: Dataset | None) -> list[Path]:
    """The files that `data` may have been read from. A table is known by its name and length."""
    if data is None:
        return []
    if data.pictures is not None:
        return list(map(Path, data.pictures))
    rows = len(data.pool) + (0 if data.unlabelled is None else len(data.unlabelled.ids))
    table = folder / data.name
    return [table] if table.suffix == ".csv" and len(csv_rows(table)) == rows + 1 else []
