"""One W&B run for each job. Nothing leaves the machine unless `logger.mode=online`."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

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
    run: Any = None

    def start(self, config: Mapping[str, Any], folder: Path) -> "Wandb":
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # read on import
        import wandb

        if self.mode == "online" and not wandb.login(prompt=False, verify=False):
            raise InputError(
                "logger.mode=online needs a key: run `wandb login` or set WANDB_API_KEY."
            )
        hydra, self.data = HydraConfig.get(), config["data"]
        # `wandb sync` uploads all that a run stored, so nothing about the machine is stored.
        private = wandb.Settings(
            console="off",
            disable_code=True,
            disable_git=True,
            host="",
            silent=self.mode == "offline",
            x_disable_machine_info=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
        )
        with self._guarded():
            self.run = wandb.init(
                project=self.project,
                entity=self.entity,
                mode=self.mode,
                dir=folder,
                config=dict(config),
                job_type=hydra.job.name,
                group=folder.parent.name if hydra.mode == RunMode.MULTIRUN else None,
                reinit="create_new",
                settings=private,
            )
            self.run.define_metric("convergence/*", step_metric="fits")
            self.run.define_metric("defect/*", step_metric="defect/n")
            self.run.define_metric("curves/*", step_metric="curves/share")
        return self

    def __exit__(self, *failure: object) -> None:
        if self.run:
            with self._guarded():
                self.run.finish(exit_code=int(failure[0] is not None))

    def log(self, metrics: Mapping[str, Any]) -> None:
        if self.run:
            with self._guarded():
                self.run.log(dict(metrics))

    def histogram(self, name: str, values: "Array") -> None:
        import wandb

        with self._guarded():
            self.log({name: wandb.Histogram(values[values == values].tolist())})

    def result(self, result: "Result", folder: Path) -> None:
        """Its metrics, plots and table, and its files as an artifact."""
        if not self.run:
            return
        import wandb

        from dataworth.report.files import write_table

        columns = result.shown_rows() if self.cells else _shareable(result.columns(), self.data)
        # W&B keeps 10,000 rows of a table in the run, and checks each cell slowly.
        rows = zip(*(column[:10_000].tolist() for column in columns.values()), strict=True)
        with self._guarded(), tempfile.TemporaryDirectory() as scratch:
            self.run.summary.update(result.metrics())
            table = wandb.Table(list(columns), list(map(list, rows)), allow_mixed_types=True)
            logged: dict[str, Any] = {f"{Path(result.table).stem}/table": table}
            for name, picture in result.pictures().items():
                (path := Path(scratch, f"{len(logged)}.png")).write_bytes(picture)
                logged[f"plots/{name}"] = wandb.Image(str(path))
            self.run.log(logged)
            artifact = wandb.Artifact(f"{self.run.job_type}-{self.run.id}", "results")
            if self.cells:
                for name in (result.table, "summary.json", "report.html"):
                    artifact.add_file(str(folder / name))
            else:
                write_table(path := Path(scratch, result.table), columns)
                artifact.add_file(str(path))
            self.run.log_artifact(artifact)

    def lightning(self, package: Any) -> Any:
        return self.run and import_module(f"{package.__name__}.loggers").WandbLogger(
            experiment=self.run
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            print(
                f"W&B failed ({first_line(error)}). Local results are unaffected.", file=sys.stderr
            )
            failed, self.run = self.run, None
            if failed:
                with self._guarded():
                    failed.finish(exit_code=1)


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
