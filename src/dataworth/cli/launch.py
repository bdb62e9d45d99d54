"""Starts a command under Hydra, and turns a user's mistake into one line."""

import os
import sys
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

import dataworth
from dataworth import catalog
from dataworth.cli.guard import Task, guarded, one_line
from dataworth.cli.help import help_text
from dataworth.cli.mistakes import explained
from dataworth.cli.record import FREE, Record
from dataworth.errors import DataworthError, InputError, unknown


def launch(command: str, task: Task) -> None:
    """The task's docstring opens the command's help."""
    if "--version" in sys.argv:
        print(f"dataworth {dataworth.__version__}")
        return
    if {"-h", "--help"} & set(sys.argv):
        print(help_text(command, str(task.__doc__), sys.argv[1:]))
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises, and the wording is ours
    try:
        sys.argv[1:] = _resumed(command, _tidied(command, sys.argv[1:]))
        if os.getcwd() not in sys.path:  # where a user's own `_target_` is, when we are installed
            sys.path.append(os.getcwd())
        hydra.main(str(catalog.CONF), command, version_base="1.3")(guarded(task))()
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        sys.exit(f"error: {explained(error, command)}")
    except (DataworthError, OSError) as error:
        sys.exit(f"error: {one_line(error)}")
    except KeyboardInterrupt:
        sys.exit(130)


def _resumed(command: str, arguments: list[str]) -> list[str]:
    """With `resume=FOLDER`, that run's own arguments come first and it is the run's folder."""
    given = [a.partition("=")[2].strip("'\"") for a in arguments if a.startswith("resume=")]
    if not given or given[-1] == "null":
        return arguments
    folder = Path(given[-1]).expanduser().resolve()
    folder = folder.parent if folder.is_file() else folder
    if "-m" in arguments or "--multirun" in arguments:
        raise InputError("resume goes on with one run: leave out -m, and name one job's folder.")
    record = Record.read(folder)
    if record.command != command:
        raise InputError(f"resume={given[-1]} is a run of {record.command}.py: use that command.")
    if Path(record.directory).is_dir():
        os.chdir(record.directory)
    new = [a for a in arguments if not a.startswith(("resume=", "hydra.run.dir="))]
    keys = [word.lstrip("+").partition("=")[0] for word in new]
    # A new choice of cluster or logger drops the old one's options with it.
    stale = (*(f"{key}=" for key in keys), *(f"{key}." for key in keys if key in FREE))
    old = [word for word in record.overrides if not word.lstrip("+").startswith(stale)]
    there = [_quoted(f"{key}={folder}", False) for key in ("hydra.run.dir", "resume")]
    return [*(["--config-dir", record.config_dir] if record.config_dir else []), *old, *new, *there]


def settings(config: DictConfig, command: str) -> dict[str, Any]:
    """The job's settings as plain data. Hydra lets `+key=` and users' files add any key."""
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    known = catalog.settings(command)
    for key, given in plain.items():
        if key not in known:
            raise unknown("setting", key, known)
        if isinstance(known[key], dict):
            if not isinstance(given, dict):
                raise InputError(f"{key}={given} is a group: set one of {_keys(key, known[key])}.")
            for name in given.keys() - known[key].keys():
                raise unknown("setting", f"{key}.{name}", [f"{key}.{k}" for k in known[key]])
    return dict(plain)


def _keys(group: str, options: dict[str, Any]) -> str:
    return ", ".join(f"{group}.{name}" for name in options)


def _tidied(command: str, arguments: list[str]) -> list[str]:
    """Hydra wants `-m` before the overrides, and paths with accents or commas in quotes."""
    for key in (word[2:].partition("=")[0] for word in arguments if word.startswith("--")):
        if key.partition(".")[0] in catalog.settings(command):
            raise InputError(f"A setting has no dashes: write {key}=VALUE.")
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    return flags + [_quoted(a, bool(flags)) for a in arguments if a not in flags]


def _quoted(argument: str, sweep: bool) -> str:
    key, equals, text = argument.partition("=")
    if not equals or key.startswith("-") or text.startswith(("'", '"')):
        return argument
    is_path = (
        key.endswith(("path", "dir", "resume", "subset", "_file"))
        and "${" not in text
        and text != "null"
    )
    try:
        several = OverridesParser.create().parse_override(argument).is_sweep_override()
        if not is_path or (several and sweep):
            return argument
    except HydraException:
        pass
    parts = text.split(",") if sweep else [text]
    return key + "=" + ",".join("'" + part.replace("'", "\\'") + "'" for part in parts)
