"""A sweep's folder, and its end: tables and plots across its jobs, and those that failed."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from dataworth.cli.hydra_job import new_folders
from dataworth.cli.overrides import for_hydra, read_record
from dataworth.errors import InputError
from dataworth.files import missing_folders, remove_if_empty, write_text
from dataworth.jobs.record import FILE, key_of
from dataworth.results.manifest import ResultFolder
from dataworth.results.saved import SWEEP, saved_summary

OUTCOME = "job.json"  # each job's overrides, and its figures and curves or its error


def read_outcome(folder: Path) -> dict[str, Any] | None:
    """None if the folder has no such file of dataworth's."""
    with suppress(OSError, ValueError, TypeError):
        outcome = json.loads((folder / OUTCOME).read_text(encoding="utf-8"))
        if set(outcome) - {"about", "curves"} in ({"overrides", "metrics"}, {"overrides", "error"}):
            return outcome
    return None


def note_outcome(folder: Path, overrides: list[str], **outcome: Any) -> None:
    text = json.dumps({"overrides": overrides, **outcome}, default=float)
    earlier = read_outcome(folder)
    if not (folder / OUTCOME).exists() or (earlier and json.dumps(earlier) != text):
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / OUTCOME, text)


def forget_empty_sweep() -> None:
    """Hydra makes a sweep's folder before it finds a mistake in one of the jobs' settings."""
    if new_folders and list(new_folders[0].glob("*")) == [new_folders[0] / SWEEP]:
        (new_folders[0] / SWEEP).unlink()
        remove_if_empty(new_folders)


class Comparison(Callback):
    """Jobs may have run on other machines, so all that it knows comes from their folders."""

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        """For a single run. Only now can a folder of the user's be told from one of Hydra's."""
        new_folders[:] = missing_folders(Path(config.hydra.run.dir))

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        self.folder = Path(config.hydra.sweep.dir)
        new_folders[:] = missing_folders(self.folder)
        try:
            _require_usable(self.folder, OmegaConf.to_container(config))
        except InputError as error:  # Hydra would turn it into a warning
            sys.exit(f"error: {error}")

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        from dataworth.report.sweep import Sweep

        if config.dry_run:
            forget_empty_sweep()
            return
        jobs = {folder: _outcome(folder) for folder in self._jobs()}
        for folders in _by_data(jobs):
            for folder, agreement in _agreements(folders).items():
                jobs[folder]["metrics"]["agreement"] = agreement
        sweep = Sweep({str(folder.relative_to(self.folder)): job for folder, job in jobs.items()})
        try:
            files = sweep.save(self.folder)
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")
        print(f"\n{sweep}\n\nFiles:", *(f"  {file}" for file in files), sep="\n")
        if sweep.failed:
            sys.exit(f"error: {len(sweep.failed)} of {len(sweep.jobs)} jobs failed.")

    def _jobs(self) -> list[Path]:
        marks = [*self.folder.rglob(OUTCOME), *self.folder.rglob(FILE)]
        return sorted({mark.parent for mark in marks}, key=lambda path: (len(path.name), path))


def _require_usable(folder: Path, config: Any) -> None:
    """The folder must be free, or hold a sweep of the same command, whose jobs then go on."""
    from dataworth.report.sweep import FILES

    if (folder / FILE).exists() or saved_summary(folder):
        raise InputError(f"hydra.sweep.dir={folder} already holds a run: name a new folder.")
    if (folder / SWEEP).exists():
        earlier = None
        with suppress(yaml.YAMLError, ValueError, LookupError, TypeError):
            earlier = _command(yaml.safe_load((folder / SWEEP).read_text(encoding="utf-8")))
        if earlier != _command(config):
            raise InputError(
                f"hydra.sweep.dir={folder} already holds a sweep of another command: repeat that "
                "one to go on with it, or name a new folder."
            )
    ResultFolder(folder).require_free(FILES)


def _command(config: Any) -> list[str]:
    """All that decides which job gets which folder. The launcher may change."""
    name, words = config["hydra"]["job"]["config_name"], config["hydra"]["overrides"]["task"]
    return [name, *(for_hydra(word, sweep=True) for word in words)]  # however they were quoted


def _outcome(folder: Path) -> dict[str, Any]:
    if outcome := read_outcome(folder):
        return outcome
    try:
        overrides = read_record(folder).overrides
    except InputError:
        return {"overrides": [], "error": f"{folder} holds files that are not this sweep's."}
    return {"overrides": overrides, "error": f"It did not finish: go on with resume={folder}."}


def _by_data(jobs: dict[Path, dict[str, Any]]) -> list[list[Path]]:
    """The finished jobs, by the data that they had. Other data may well have the same ids."""
    groups: dict[str, list[Path]] = {}
    for folder, job in jobs.items():
        if "metrics" in job and job["metrics"].get("status") != "partial":
            words = [word for word in job["overrides"] if key_of(word).split(".")[0] == "data"]
            groups.setdefault(str([job.get("about", {}).get("data"), *words]), []).append(folder)
    return list(groups.values())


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
