"""`run.json`: what a run was started with, so that `resume=FOLDER` needs nothing else."""

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dataworth.errors import InputError, first_line
from dataworth.files import write_text

FILE, FORMAT = "run.json", 1
# These change how long or where a run works, and not what it has found so far.
FREE = ("budget", "logger", "cluster", "device", "resume", "dry_run")


@dataclass
class Record:
    command: str
    directory: str  # that relative paths start from
    config_dir: str | None
    overrides: list[str]
    config: dict[str, Any]
    fingerprints: dict[str, str] = field(default_factory=dict)
    chosen: str | None = None  # by method=auto, which must not choose anew under another budget

    @classmethod
    def read(cls, folder: Path) -> "Record":
        if not (folder / FILE).is_file():
            raise InputError(f"resume={folder} holds no run: give a folder that has a {FILE}.")
        try:
            stored = json.loads((folder / FILE).read_text(encoding="utf-8"))
            if (version := stored.pop("format")) != FORMAT:
                raise ValueError(f"it has format {version} and this version reads {FORMAT}")
            return cls(**stored)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{folder / FILE} cannot be read ({first_line(error)}).") from error

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n")

    def require_settings(self, config: Mapping[str, Any]) -> None:
        """Refuse settings under which the saved work would mean something else."""
        then, now = dict(_flat(self.config)), dict(_flat(config))
        free = (*FREE, "learner.epochs") if self.command == "train" else FREE
        changed = [key for key in then if key in now and then[key] != now[key]]
        for key in sorted(changed, key=lambda key: not key.endswith(".name")):
            if key not in free and key.partition(".")[0] not in free:
                raise InputError(
                    f"{key.removesuffix('.name')} was {then[key]} in that run and is {now[key]} "
                    "now: keep it as it was, or start a new run without resume."
                )

    def require_fingerprints(self, now: Mapping[str, str]) -> None:
        for name, digest in now.items():
            if self.fingerprints.setdefault(name, digest) != digest:
                raise InputError(
                    f"The {name} changed since that run: restore what it used, or start a new "
                    "run without resume."
                )


def config_dir() -> str | None:
    """What `--config-dir` names on this command line."""
    for place, argument in enumerate(sys.argv):
        flag, _, joined = argument.partition("=")
        if flag in ("--config-dir", "-cd"):
            return str(Path(joined or sys.argv[place + 1]).resolve())
    return None


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
