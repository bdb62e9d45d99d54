"""A run's folder belongs to one run, and to one process at a time."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dataworth.cli.record import FILE, Record
from dataworth.errors import InputError

CHECKPOINT, LOCK = "checkpoint.bin", ".lock"


@contextmanager
def claimed(folder: Path, record: Record, settings: Callable[[], dict[str, Any]]) -> Iterator[None]:
    """Lock the folder and complete `record`. A new run that is refused leaves nothing behind."""
    lock, before, fresh = FileLock(folder / LOCK), set(folder.iterdir()), False
    try:
        lock.acquire(blocking=False)  # the system frees it even after a SIGKILL
    except Timeout:
        raise InputError(f"Another process is using {shown(folder)}: wait, or stop it.") from None
    try:
        record.config = settings()
        if record.config["resume"] is not None:
            earlier = Record.read(folder)
            earlier.require_settings(record.config)
            record.fingerprints, record.chosen = earlier.fingerprints, earlier.chosen
        elif any(path.name in (FILE, "summary.json") or _is_result(path) for path in before):
            raise InputError(
                f"hydra.run.dir={shown(folder)} already holds a run: name a new folder, or go on "
                f"with resume={shown(folder)}."
            )
        elif not record.config["dry_run"]:
            fresh = True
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
        if {path.name for path in folder.iterdir()} <= {LOCK}:
            with suppress(OSError):
                (folder / LOCK).unlink(missing_ok=True)
                folder.rmdir()


def _is_result(path: Path) -> bool:
    return path.name in ("values.csv", "selection.csv", "defect.csv", "report.html", "model.ckpt")


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
