"""A run's folder belongs to one run, and to one process at a time."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dataworth.errors import InputError
from dataworth.files import missing_folders, remove_if_empty, shown
from dataworth.jobs.record import FILE, Record
from dataworth.results.manifest import ResultFolder
from dataworth.results.saved import PAGE, SUMMARY, SWEEP, saved_summary, unlisted_files
from dataworth.results.store import KINDS

CHECKPOINT, LOCK = "checkpoint.bin", ".lock"


@contextmanager
def claimed(folder: Path, record: Record, also_writes: Sequence[str] = ()) -> Iterator[None]:
    """Lock the folder and complete `record`. A new run that is refused leaves nothing behind."""
    new_folders = missing_folders(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock, before, fresh = FileLock(folder / LOCK), set(folder.iterdir()), False
    if (folder / LOCK).is_file() and (folder / LOCK).stat().st_size:  # locking would empty it
        ResultFolder(folder).require_free([LOCK])
    try:
        lock.acquire(blocking=False)  # the system frees it even after a SIGKILL
    except Timeout:
        raise InputError(f"Another process is using {shown(folder)}: wait, or stop it.") from None
    try:
        if record.config["resume"] is not None:
            record.continue_from(Record.read(folder))
        else:
            _require_unused(folder, record, also_writes)
            if fresh := not record.config["dry_run"]:
                record.write(folder)
        yield
    except InputError:
        made = set(folder.iterdir()) - before
        results = {path.name for path in made if path.suffix != ".log"}
        if fresh and results <= {FILE, LOCK, "wandb", ".hydra"}:  # the command removes its own log
            (folder / FILE).unlink(missing_ok=True)
            if folder / "wandb" in made:
                shutil.rmtree(folder / "wandb", ignore_errors=True)
        raise
    finally:
        lock.release()
        if not (folder / FILE).exists() and folder / LOCK not in before:
            with suppress(OSError):
                (folder / LOCK).unlink()
        remove_if_empty(new_folders)


def require_room(folder: Path, command: str) -> None:
    """Refuse if the command's result could not be saved without replacing a file of the user's."""
    kinds = [kind for kind in KINDS.values() if kind.command == command]
    names = [name for kind in kinds for name in (kind.table, *kind.extras)]
    ResultFolder(shown(folder), unlisted_files).require_free([SUMMARY, PAGE, *names])


def _require_unused(folder: Path, record: Record, also_writes: Sequence[str]) -> None:
    setting = f"{'resume' if record.overrides is None else 'hydra.run.dir'}={shown(folder)}"
    if (folder / SWEEP).exists():
        raise InputError(f"{setting} already holds a sweep: name a new folder.")
    if (resumable := os.path.lexists(folder / FILE)) or saved_summary(folder):
        go_on = f", or go on with resume={shown(folder)}" if resumable else ""
        raise InputError(f"{setting} already holds a run: name a new folder{go_on}.")
    require_room(folder, record.command)
    ResultFolder(shown(folder)).require_free([CHECKPOINT, *also_writes])
