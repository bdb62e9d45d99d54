"""What every command's result holds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from dataworth.data.dataset import Dataset
from dataworth.results.manifest import Writer
from dataworth.results.tables import Columns

Summary = dict[str, Any]  # plain data, as in summary.json


@dataclass(eq=False, repr=False, kw_only=True)
class Result(ABC):
    command: ClassVar[str]
    kind: ClassVar[str]  # its name in summary.json
    table: ClassVar[str]  # the name of the main CSV file
    extras: ClassVar[tuple[str, ...]] = ()  # the names that `extra_files` may begin with
    arrays: ClassVar[tuple[str, ...]] = ()  # the fields that are saved as NAME.npy, always
    summarised: ClassVar[tuple[str, ...]]  # the fields that summary.json holds

    about: Summary = field(default_factory=dict)  # the data, learner, metric, seed and settings
    notes: list[str] = field(default_factory=list)
    status: str = "complete"
    fits: int = 0
    dataset: Dataset | None = None  # what the rows come from, so that the page can show them
    stopped_by: BaseException | None = None  # what kept the job from its end. It is not saved

    @abstractmethod
    def columns(self) -> Columns:
        """The main table."""

    @classmethod
    @abstractmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        """The inverse of `columns`."""

    def extra_files(self) -> dict[str, Writer]:
        """What to save beside the table, the summary and the page, by path within the folder."""
        return {}

    def summary(self) -> Summary:
        fields = {name: getattr(self, name) for name in self.summarised}
        return {"command": self.command, **self.about, **fields}

    @classmethod
    def restore(cls, summary: Summary, columns: Columns) -> Self:
        names = cls.__dataclass_fields__
        fields = {name: summary[name] for name in cls.summarised if name in names}
        derived = (*cls.summarised, "format", "command", "finding")
        about = {key: value for key, value in summary.items() if key not in derived}
        return cls(about=about, **fields | cls.fields_in(columns))
