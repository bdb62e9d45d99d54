"""One W&B run, told only in plain data, so that it can live in a second process."""

import os
import tempfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataworth.errors import first_line

if TYPE_CHECKING:
    from dataworth.arrays import Array

TABLE_ROWS = 10_000  # all that W&B shows of a table. The artifact has every row
# `wandb sync` uploads all that a run stored, so nothing about the machine is stored.
PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "host": "",
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


def library() -> Any:
    os.environ["WANDB_ERROR_REPORTING"] = "false"  # read on import
    return import_module("wandb")


def warm_up() -> None:
    library()
    import_module("pandas")  # which its tables load


class Run:
    def __init__(self) -> None:
        self.run: Any = None
        self.failure: str | None = None

    def start(self, options: Mapping[str, Any]) -> None:
        settings = library().Settings(**PRIVATE, silent=options["mode"] == "offline")
        self.run = library().init(**options, reinit="create_new", settings=settings)
        self.run.define_metric("convergence/*", step_metric="fits")
        self.run.define_metric("defect/*", step_metric="defect/n")
        self.run.define_metric("curves/*", step_metric="curves/share")

    def log(self, metrics: Mapping[str, Any]) -> None:
        self.run.log(dict(metrics))

    def summarise(self, metrics: Mapping[str, Any]) -> None:
        self.run.summary.update(metrics)

    def histogram(self, name: str, values: "Array") -> None:
        self.log({name: library().Histogram(values[values == values])})

    def pictures(self, pictures: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            logged: dict[str, Any] = {}
            for name, picture in pictures.items():
                (path := Path(scratch, f"{len(logged)}.png")).write_bytes(picture)
                logged[f"plots/{name}"] = library().Image(str(path))
            self.log(logged)

    def table(self, name: str, columns: Mapping[str, "Array"], files: list[Path]) -> None:
        """Logged, and kept as an artifact: of `files`, or else of the table alone."""
        from dataworth.report.files import write_table

        rows = zip(*(column[:TABLE_ROWS].tolist() for column in columns.values()), strict=True)
        table = library().Table(list(columns), list(map(list, rows)), allow_mixed_types=True)
        self.log({f"{Path(name).stem}/table": table})
        artifact = library().Artifact(f"{self.run.job_type}-{self.run.id}", "results")
        with tempfile.TemporaryDirectory() as scratch:
            if not files:
                write_table(Path(scratch, name), columns)
            for path in files or [Path(scratch, name)]:
                artifact.add_file(str(path))
            self.run.log_artifact(artifact)

    def lightning(self, package: str) -> Any:
        return import_module(f"{package}.loggers").WandbLogger(experiment=self.run)


_runs: dict[Path, Run] = {}  # by their jobs' folders


def tell(folder: Path, what: str, *args: object) -> Any:
    """Call a method of the folder's run. After a failure, nothing more is tried."""
    run = _runs.setdefault(folder, Run())
    try:
        return None if run.failure else getattr(run, what)(*args)
    except Exception as error:
        run.failure = first_line(error)
        return None


def finish(folder: Path, failed: bool) -> str | None:
    """Close the run, and give its first failure if it had one."""
    run = _runs.pop(folder)
    if run.run:
        run.run.finish(exit_code=int(failed or bool(run.failure)))
    return run.failure
