"""`run.json`: what a run was started with, so that `resume=FOLDER` needs nothing else."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dataworth.catalog import Spec
from dataworth.errors import InputError, first_line
from dataworth.files import write_text
from dataworth.results.saved import saved_summary

FILE, FORMAT = "run.json", 2
# These change how long or where a run works, and not what it has found so far.
FREE = ("budget", "logger", "cluster", "device", "resume", "dry_run")
LEARNER_FILE = "learner's source file"  # a fingerprint that only runs of format 1 have


@dataclass
class Record:
    command: str
    directory: str  # that relative paths start from
    config_dir: str | None
    overrides: list[str] | None  # as they would be typed. None for a run from Python
    config: dict[str, Any]
    fingerprints: dict[str, str] = field(default_factory=dict)
    chosen: Spec | None = None  # by method=auto, which must not choose anew under another budget
    started_in: int = FORMAT  # the format that the run began in, which fixes what defaults mean
    finished: bool = False  # whether the saved result is whole, with its checks
    finished_fits: int | None = None  # behind the last result that was whole
    overrides_in_hydra_grammar: bool = False  # as format 1 kept them, with `${...}` to expand

    @classmethod
    def read(cls, folder: Path) -> "Record":
        if not (folder / FILE).is_file():
            raise InputError(f"resume={folder} holds no run: give a folder that has a {FILE}.")
        try:
            stored = json.loads((folder / FILE).read_text(encoding="utf-8"))
            if (version := stored.pop("format")) not in (1, FORMAT):
                raise ValueError(f"it has format {version} and this version reads up to {FORMAT}")
            record = cls(**stored)
            if version == 1:
                record._migrate(saved_summary(folder))
            return record
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{folder / FILE} cannot be read ({first_line(error)}).") from error

    def _migrate(self, summary: Mapping[str, Any]) -> None:
        self.started_in, self.overrides_in_hydra_grammar = 1, True
        if "learner's code" in self.fingerprints:
            self.fingerprints[LEARNER_FILE] = self.fingerprints.pop("learner's code")
        if summary and summary.get("status") != "partial":
            self.finished, self.finished_fits = True, summary.get("fits", 0)

    @property
    def door(self) -> str:
        return f"dataworth.{self.command}()" if self.overrides is None else f"{self.command}.py"

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n")

    def same_command(self, other: "Record", any_budget: bool) -> bool:
        first, second = (
            {
                word
                for word in record.overrides or ()
                if not (any_budget and self._is_free(key_of(word)))
            }
            for record in (self, other)
        )
        return self.command == other.command and first == second and self.overrides is not None

    def continue_from(self, earlier: "Record") -> None:
        """Take over its state. Refuse settings under which its work would mean something else."""
        then, now = dict(flattened(earlier.config)), dict(flattened(self.config))
        if earlier.command != self.command or (earlier.overrides is None) != (
            self.overrides is None
        ):
            raise InputError(f"That folder holds a run of {earlier.door}: go on with it there.")
        added = set(map(key_of, self.overrides or ())) - set(map(key_of, earlier.overrides or ()))
        # A setting that the run lacks is otherwise a default from a later version.
        changed = [k for k in now if (k in then or k in added) and then.get(k) != _stored(now[k])]
        # A module's options that the user leaves unset were once stored with our defaults.
        typed = set(map(key_of, [*(self.overrides or ()), *(earlier.overrides or ())]))
        changed = [k for k in changed if k in typed or now[k] is not None or "learner." not in k]
        for key in sorted(changed, key=lambda key: not key.endswith(".name")):
            if not self._is_free(key):
                raise InputError(
                    f"{key.removesuffix('.name')} was {then.get(key, 'not set')} in that run and "
                    f"is {now[key]} now: keep it as it was, or start a new run in a new folder."
                )
        for name in ("fingerprints", "chosen", "started_in", "finished", "finished_fits"):
            setattr(self, name, getattr(earlier, name))

    def asks_for(self, summary: Mapping[str, Any]) -> bool:
        """Whether the result with this summary came from these settings, budget included."""
        if summary.get("command") != self.command or "config" not in summary:
            return False
        then, now = dict(flattened(summary["config"])), dict(flattened(self.config))
        places = set(FREE) - {"budget"}
        shared = [key for key in then.keys() & now.keys() if key.partition(".")[0] not in places]
        return all(then[key] == _stored(now[key]) for key in shared)

    def require_fingerprints(self, now: Mapping[str, str]) -> None:
        for name, digest in now.items():
            if self.fingerprints.setdefault(name, digest) != digest:
                raise InputError(
                    f"The {name} changed since that run: restore what it used, or start a new "
                    "run in a new folder."
                )

    def _is_free(self, key: str) -> bool:
        return key.partition(".")[0] in FREE or (
            self.command == "train" and key in ("learner.epochs", "trainer.max_epochs")
        )


def key_of(word: str) -> str:
    return word.partition("=")[0].lstrip("+~")


def _stored(value: object) -> object:
    """As it comes back from JSON, where every key is text."""
    return json.loads(json.dumps(value))


def flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        # Its keys are the user's columns, so one more or one fewer is a change.
        if isinstance(value, Mapping) and f"{prefix}{key}" != "data.kinds":
            yield from flattened(value, f"{prefix}{key}.")
        elif key != "_target_" or (value and not value.startswith("dataworth.")):  # ours may move
            yield f"{prefix}{key}", value
