"""The end of a sweep: one table and one plot across its jobs, and the jobs that failed."""

import json
import sys
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

OUTCOME = "job.json"  # each job's overrides, and its metrics or its error


def note_outcome(folder: Path, overrides: list[str], **outcome: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTCOME).write_text(json.dumps({"overrides": overrides, **outcome}, default=float))


class Comparison(Callback):
    """Jobs may have run on other machines, so all that it knows comes from their folders."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        self.folder = Path(config.hydra.sweep.dir)
        if (self.folder / "multirun.yaml").exists():
            sys.exit(
                f"error: hydra.sweep.dir={self.folder} already holds a sweep: name a new folder."
            )

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        from dataworth.report.sweep import Sweep

        if config.dry_run:
            return
        jobs = {folder: _outcome(folder) for folder in self._jobs()}
        for folder, agreement in _agreements([f for f in jobs if "metrics" in jobs[f]]).items():
            jobs[folder]["metrics"]["agreement"] = agreement
        sweep = Sweep({str(folder.relative_to(self.folder)): job for folder, job in jobs.items()})
        sweep.save(self.folder)
        print(f"\n{sweep}\n\nFiles:\n  {self.folder / 'sweep.csv'}\n  {self.folder / 'sweep.png'}")
        if sweep.failed:
            sys.exit(f"error: {len(sweep.failed)} of {len(sweep.jobs)} jobs failed.")

    def _jobs(self) -> list[Path]:
        marks = [*self.folder.rglob(OUTCOME), *self.folder.rglob("run.json")]
        return sorted({mark.parent for mark in marks}, key=lambda path: (len(path.name), path))


def _outcome(folder: Path) -> dict[str, Any]:
    if (folder / OUTCOME).exists():
        return json.loads((folder / OUTCOME).read_text())
    overrides = json.loads((folder / "run.json").read_text())["overrides"]
    return {"overrides": overrides, "error": f"It did not finish: go on with resume={folder}."}


def _agreements(folders: list[Path]) -> dict[Path, float]:
    """For valuations of the same rows, each one's mean rank correlation with the others."""
    import pandas as pd

    tables = {
        folder: pd.read_csv(folder / "values.csv", usecols=["id", "value"], dtype={"id": str})
        for folder in folders
        if (folder / "values.csv").is_file()
    }
    if len(tables) < 2 or not all(
        t["id"].equals(next(iter(tables.values()))["id"]) for t in tables.values()
    ):
        return {}
    pairs = pd.DataFrame({folder: t["value"].rank() for folder, t in tables.items()}).corr()
    return {folder: pairs[folder].drop(folder).mean() for folder in tables}
