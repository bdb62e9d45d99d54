"""One W&B run for each job. Nothing leaves the machine unless `logger.mode=online`."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from dataworth.errors import InputError, first_line

if TYPE_CHECKING:
    from dataworth.arrays import Array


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

    def table(self, name: str, columns: Mapping[str, "Array"]) -> None:
        pass

    def summarise(self, facts: Mapping[str, Any]) -> None:
        pass


@dataclass
class Wandb(Tracker):
    """A failure of W&B is reported once and never costs the local results."""

    mode: Literal["offline", "online"]
    project: str
    entity: str | None
    run: Any = None

    def start(self, config: Mapping[str, Any], folder: Path) -> "Wandb":
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # read on import
        import wandb

        if self.mode == "online" and not wandb.login(prompt=False, verify=False):
            raise InputError(
                "logger.mode=online needs a key: run `wandb login` or set WANDB_API_KEY."
            )
        hydra = HydraConfig.get()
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

    def table(self, name: str, columns: Mapping[str, "Array"]) -> None:
        import wandb

        # W&B keeps 10,000 rows of a table in the run, and checks each cell slowly.
        rows = zip(*(column[:10_000].tolist() for column in columns.values()), strict=True)
        with self._guarded():
            self.log({name: wandb.Table(columns=list(columns), data=list(map(list, rows)))})

    def summarise(self, facts: Mapping[str, Any]) -> None:
        if self.run:
            with self._guarded():
                self.run.summary.update(dict(facts))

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
