"""How a job ends: on a mistake, on a signal, and as one job of a sweep."""

import functools
import gc
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from dataworth.cli.folder import shown
from dataworth.cli.record import FILE
from dataworth.cli.sweep import note_outcome
from dataworth.errors import DataworthError, first_line

Task = Callable[[DictConfig], None]


def guarded(task: Task) -> Task:
    @functools.wraps(task)
    def job(config: DictConfig) -> None:
        hydra = HydraConfig.get()
        folder, sweep = Path(hydra.runtime.output_dir), hydra.mode == RunMode.MULTIRUN
        if sweep:
            print(f"\nJob {hydra.job.num}: {' '.join(hydra.overrides.task)}", flush=True)
        try:
            with _stoppable(folder):
                task(config)
        except Exception as error:
            expected = isinstance(error, DataworthError | OSError)
            if not sweep:
                if expected:  # left to Hydra, it would come after a line of Hydra's own
                    sys.exit(f"error: {one_line(error)}")
                raise
            # The other jobs go on, and the sweep's table lists this one.
            print(
                f"error: {one_line(error)}" if expected else traceback.format_exc(), file=sys.stderr
            )
            with suppress(OSError):
                note_outcome(folder, list(hydra.overrides.task), error=one_line(error))
        if sweep:
            _free_memory()

    return job


def one_line(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error}. Check that the run's folder is writable and that its disk has room."
    return (
        " ".join(str(error).splitlines())
        if isinstance(error, DataworthError)
        else first_line(error)
    )


@contextmanager
def _stoppable(folder: Path) -> Iterator[None]:
    """SIGTERM acts as Ctrl-C. The job saves what it has, and then the process ends."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # A launcher that handles a signal itself keeps it.
    usual: dict[int, Any] = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: signal.SIG_DFL,
    }
    main = threading.current_thread() is threading.main_thread()
    ours = [number for number in usual if main and signal.getsignal(number) == usual[number]]
    for number in ours:
        signal.signal(number, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        received.append(signal.SIGINT)
    finally:
        for number in ours:
            signal.signal(number, usual[number])
        if received:
            hint = f" Go on with resume={shown(folder)}" if (folder / FILE).exists() else ""
            print(f"Interrupted.{hint}", file=sys.stderr)
            sys.exit(128 + received[0])


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
