"""A run's folder belongs to one run, and to one process at a time."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import OmegaConf

from dataworth.cli.overrides import as_typed
from dataworth.jobs.record import FILE, Record
from dataworth.cli.sweep import OUTCOME, read_outcome
from dataworth.errors import InputError
from dataworth.results.manifest import ResultFolder
from dataworth.results.saved import PAGE, SUMMARY, SWEEP, saved_summary, unlisted_files

CHECKPOINT, LOCK = "checkpoint.bin", ".lock"
# All that each command's results may consist of, so that it can refuse before any work.
RESULT_FILES = {
    "value": ("values.csv", "valuer.npz", "study.csv"),
    "select": ("selection.csv", "selected_rows.csv", "selected", "held_out.csv", "curves.csv"),
    "diagnose": ("defect.csv",),
    "train": ("metrics.csv",),
}


def job_folder() -> Path:
    return Path(_unresolved("runtime")["output_dir"])


def job_overrides() -> list[str]:
    """This job's settings, as they would be typed."""
    words = _unresolved("overrides")["task"]
    return [as_typed(word) for word in words if not word.startswith("resume=")]


def config_dir() -> str | None:
    """What `--config-dir` named, from Hydra: a launcher's worker has another `sys.argv`."""
    sources = _unresolved("runtime")["config_sources"]
    return next((s["path"] for s in sources if s["provider"] == "command-line"), None)


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def _unresolved(section: str) -> Any:
    """A part of Hydra's config, in which a path's `${` stays text."""
    return OmegaConf.to_container(getattr(HydraConfig.get(), section), resolve=False)


@contextmanager
def claimed(folder: Path, record: Record, settings: Callable[[], dict[str, Any]]) -> Iterator[None]:
    """Lock the folder and complete `record`. A new run that is refused leaves nothing behind.

    The command that started the folder's run goes on with it, as a requeued job must.
    """
    lock, before, fresh = FileLock(folder / LOCK), set(folder.iterdir()), False
    if (folder / LOCK).is_file() and (folder / LOCK).stat().st_size:  # locking would empty it
        ResultFolder(folder).require_free([LOCK])
    try:
        lock.acquire(blocking=False)  # the system frees it even after a SIGKILL
    except Timeout:
        raise InputError(f"Another process is using {shown(folder)}: wait, or stop it.") from None
    try:
        record.config = settings()
        if record.config["resume"] is None and _holds_same_command(folder, record):
            record.config["resume"] = str(folder)
        if record.config["resume"] is not None:
            record.continue_from(Record.read(folder))
        else:
            _require_unused(folder, record)
            if fresh := not record.config["dry_run"]:
                record.write(folder)
        yield
    except InputError:
        made = set(folder.iterdir()) - before
        if fresh and {path.name for path in made} <= {FILE, LOCK, "wandb"}:
            (folder / FILE).unlink(missing_ok=True)
            if folder / "wandb" in made:
                shutil.rmtree(folder / "wandb", ignore_errors=True)
        raise
    finally:
        lock.release()
        if not (folder / FILE).exists():
            with suppress(OSError):
                (folder / LOCK).unlink(missing_ok=True)
                folder.rmdir()  # if it is empty


def require_room(folder: Path, command: str) -> None:
    """Refuse if the command's result could not be saved without replacing a file of the user's."""
    ResultFolder(shown(folder), unlisted_files).require_free(
        [SUMMARY, PAGE, *RESULT_FILES[command]]
    )


def _holds_same_command(folder: Path, record: Record) -> bool:
    if not (folder / FILE).is_file():
        return False
    try:
        # One job of a sweep may have been refined since, under another budget.
        return Record.read(folder).same_command(record, any_budget=in_sweep())
    except InputError:
        return False


def _require_unused(folder: Path, record: Record) -> None:
    if (folder / SWEEP).exists():
        raise InputError(f"hydra.run.dir={shown(folder)} already holds a sweep: name a new folder.")
    if (resumable := os.path.lexists(folder / FILE)) or saved_summary(folder):
        go_on = f", or go on with resume={shown(folder)}" if resumable else ""
        raise InputError(
            f"hydra.run.dir={shown(folder)} already holds a run: name a new folder{go_on}."
        )
    require_room(folder, record.command)
    needed = {
        CHECKPOINT: True,
        "model.ckpt": record.command == "train",
        "wandb": record.config["logger"].get("name") == "wandb",
        OUTCOME: in_sweep() and read_outcome(folder) is None,
    }
    ResultFolder(shown(folder)).require_free(name for name in needed if needed[name])


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
