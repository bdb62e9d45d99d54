"""A run's `.hydra/` and its log of what it printed and warned.

Hydra would write both before the settings are checked, and over those of an earlier run. So they
are written here, once the folder is known to be this run's, and no file is ever replaced.
"""

import itertools
import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

import dataworth
from dataworth.cli.hydra_job import hydra_overrides, job_overrides
from dataworth.cli.overrides import decoded
from dataworth.files import remove_if_empty

CONFIGS = ".hydra"
HEADER = "# dataworth "  # opens each start's part of the log
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")  # a terminal's colours and cursor moves

_active: list["RunLog"] = []  # the running job's


class RunLog:
    """Lines wait in memory until `keep`, so that a refused command writes nothing."""

    def __init__(self, folder: Path, config: DictConfig) -> None:
        self.folder, self.config, self.command = folder, config, HydraConfig.get().job.config_name
        self.waiting: list[str] = []
        self.file: TextIO | None = None
        self.created: list[Path] = []
        self.has_configs = False

    def write(self, line: str) -> None:
        text = f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {_ESCAPES.sub('', line)}".rstrip() + "\n"
        if self.file is None:
            self.waiting.append(text)
        else:
            with suppress(OSError, ValueError):  # a log must not cost a run, on a full disk either
                self.file.write(text)

    def keep(self, start: str = "started") -> None:
        if self.file is not None:
            return
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            path = next(filter(_may_append, _numbered(self.folder, f"{self.command}%s.log", ".")))
            self.created += [] if path.exists() else [path]
            self.file = path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
            words = [dataworth.__version__, start, f"{self.command}.py", *job_overrides()]
            self.file.write(f"{HEADER}{' '.join(words)}\n{''.join(self.waiting)}")

    def save_configs(self) -> None:
        """Once, beside a log that is kept. It is slow enough to delay the answer to a mistake."""
        # With this setting the user has turned them off, or left them to Hydra.
        unwanted = any(word.startswith("hydra.output_subdir=") for word in hydra_overrides())
        if self.file is not None and not (self.has_configs or unwanted):
            self.has_configs = True
            with suppress(OSError):
                self._write_configs()

    def _write_configs(self) -> None:
        folder = next(f for f in _numbered(self.folder, f"{CONFIGS}%s", "/") if not f.exists())
        folder.mkdir()
        # As in Hydra's own files, `${oc.env:...}` stays unresolved, and so a secret stays out.
        config = decoded(OmegaConf.to_container(self.config, resolve=False), escape=True)
        texts = {
            "config.yaml": OmegaConf.to_yaml(config),
            "hydra.yaml": OmegaConf.to_yaml(HydraConfig.instance().cfg),
            "overrides.yaml": yaml.safe_dump(job_overrides(), allow_unicode=True, width=10**6),
        }
        self.created += [*(folder / name for name in texts), folder]
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")

    def close(self) -> None:
        if self.file is not None:
            with suppress(OSError):
                self.file.close()

    def discard(self) -> None:
        self.close()
        for path in filter(Path.is_file, self.created):
            path.unlink()
        remove_if_empty(self.created)


def running_log() -> RunLog:
    return _active[-1]


@contextmanager
def recording(folder: Path, config: DictConfig) -> Iterator[RunLog]:
    log, root, handler = RunLog(folder, config), logging.getLogger(), _Records()
    streams, level = (_Tee(sys.stdout), _Tee(sys.stderr)), root.level
    with warnings.catch_warnings():  # this forgets which warnings an earlier job has shown
        _active.append(log)
    root.addHandler(handler)
    root.setLevel(min(level, logging.INFO))
    try:
        with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
            yield log
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
        for stream in streams:
            if stream.unfinished.strip():
                log.write(stream.unfinished)
        _active.remove(log)
        log.close()


class _Tee:
    """A library may hold on to it after its job, so it writes to whichever job is running."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.unfinished = stream, ""

    def write(self, text: str) -> int:
        count = self.stream.write(text)
        *lines, rest = (self.unfinished + text).replace("\r\n", "\n").split("\n")
        self.unfinished = rest.rpartition("\r")[2]  # a progress bar draws over its line
        for log, line in itertools.product(_active, lines):
            log.write(line.rpartition("\r")[2])
        return count

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _Records(logging.Handler):
    """What `logging` would drop goes to the log, and its warnings are printed as usual."""

    def emit(self, record: logging.LogRecord) -> None:
        logger = logging.getLogger(record.name)
        while logger.parent and not logger.handlers:
            logger = logger.parent
        if logger.parent:  # a library's own handler has printed it, or silenced it
            return
        if record.levelno >= logging.WARNING and logger.handlers == [self] and logging.lastResort:
            logging.lastResort.handle(record)
        elif _active:
            try:
                _active[-1].write(f"[{record.name}][{record.levelname}] {self.format(record)}")
            except Exception:
                self.handleError(record)


def _numbered(folder: Path, pattern: str, separator: str) -> Iterator[Path]:
    """The plain name, and then those with 2, 3 and so on."""
    return (folder / (pattern % (f"{separator}{n}" if n > 1 else "")) for n in itertools.count(1))


def _may_append(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not os.path.lexists(path)
    with path.open("rb") as file:
        return file.read(len(HEADER)) == HEADER.encode()
