"""What every command's result offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset
from dataworth.report.files import write_summary, write_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Columns = dict[str, Array]
Drawing = Callable[["Axes"], None]


class Result(ABC):
    """A subclass says what it found. Files, frames and plots follow from that."""

    table: ClassVar[str]  # the name of the main CSV file
    about: dict[str, Any]  # the data, learner, metric, seed and settings
    dataset: Dataset | None = None  # what the rows come from, so that the page can show them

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

    def save(self, folder: str | Path, data: Dataset | None = None) -> None:
        """Write the main table and `summary.json`. `data` is what the rows come from."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_table(Path(folder, self.table), self.columns())
        write_summary(Path(folder), self.summary())
