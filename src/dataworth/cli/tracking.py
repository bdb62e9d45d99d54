"""One W&B run for each job. Nothing leaves the machine unless `logger.mode=online`."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from dataworth.cli import aside, wandb_run
from dataworth.errors import InputError, first_line

if TYPE_CHECKING:
    from dataworth.arrays import Array
    from dataworth.report.result import Columns, Result

PRIVATE = {"id", "label", "copy", "suggested", "group"}  # words in the names of such columns


class Tracker:
    """`logger=none`, and what a job may ask of any logger."""

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *failure: object) -> None:
        pass

    def warm_up(self) -> None:
        pass

    def start(self, config: Mapping[str, Any], folder: Path) -> "Tracker":
        return self

    def log(self, metrics: Mapping[str, float]) -> None:
        pass

    def histogram(self, name: str, values: "Array") -> None:
        pass

    def result(self, result: "Result", folder: Path) -> None:
        pass

    def lightning(self, package: Any) -> Any:
        """A logger of this Lightning package that writes to the job's run, or None."""
        return None


@dataclass
class Wandb(Tracker):
    """A failure of W&B is reported once and never costs the local results."""

    mode: Literal["offline", "online"]
    project: str
    entity: str | None
    cells: bool

    @property
    def here(self) -> bool:
        """An online run talks to the terminal, and Lightning's logger needs the run itself."""
        return self.mode == "online" or HydraConfig.get().job.config_name == "train"

    def warm_up(self) -> None:
        if not self.here:
            aside.post(wandb_run.warm_up)

    def start(self, config: Mapping[str, Any], folder: Path) -> "Wandb":
        if self.mode == "online" and not wandb_run.library().login(prompt=False, verify=False):
            raise InputError(
                "logger.mode=online needs a key: run `wandb login` or set WANDB_API_KEY."
            )
        hydra, self.data, self.folder = HydraConfig.get(), config["data"], folder
        group = folder.parent.name if hydra.mode == RunMode.MULTIRUN else None
        own = {"project": self.project, "entity": self.entity, "mode": self.mode, "dir": folder}
        self._tell("start", own | {"config": config, "job_type": hydra.job.name, "group": group})
        return self

    def __exit__(self, *failure: object) -> None:
        how = self.folder, failure[0] is not None
        try:
            cause = wandb_run.finish(*how) if self.here else aside.call(wandb_run.finish, *how)
        except Exception as error:
            cause = first_line(error)
        if cause:
            print(f"W&B failed ({cause}). Local results are unaffected.", file=sys.stderr)

    def log(self, metrics: Mapping[str, Any]) -> None:
        self._tell("log", metrics)

    def histogram(self, name: str, values: "Array") -> None:
        self._tell("histogram", name, values)

    def result(self, result: "Result", folder: Path) -> None:
        columns = result.shown_rows() if self.cells else _shareable(result.columns(), self.data)
        names = (result.table, "summary.json", "report.html") if self.cells else ()
        self._tell("summarise", result.metrics())
        self._tell("pictures", result.pictures())
        self._tell("table", result.table, columns, [folder / name for name in names])

    def lightning(self, package: Any) -> Any:
        return self._tell("lightning", package.__name__)

    def _tell(self, what: str, *args: object) -> Any:
        if self.here:
            return wandb_run.tell(self.folder, what, *args)
        aside.post(wandb_run.tell, self.folder, what, *args)
        return None


def _shareable(columns: "Columns", data: Mapping[str, Any]) -> "Columns":
    """The table without the user's own cells. Their ids give way to positions in the table."""
    import numpy as np

    if data.get("path") is None:  # a public set
        return columns
    kept = {
        name: column
        for name, column in columns.items()
        if name in ("stage", "metric", "rank")
        or (column.dtype.kind in "biuf" and not set(name.split("_")) & PRIVATE)
    }
    if "id" not in columns:
        return kept
    if data["name"] == "images" or data.get("id") is not None or data.get("group") is not None:
        return {"row": np.arange(len(columns["id"]))} | kept
    return {"id": columns["id"]} | kept
