"""Starts a command under Hydra, and turns a user's mistake into one line."""

import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from dataworth import catalog
from dataworth.errors import DataworthError, InputError, unknown

Task = Callable[[DictConfig], None]


def launch(command: str, task: Task) -> None:
    sys.argv[1:] = _tidied(sys.argv[1:])
    if os.getcwd() not in sys.path:  # where a user's own `_target_` is, when we are installed
        sys.path.append(os.getcwd())
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises, and the wording is ours

    @functools.wraps(task)
    def plainly(config: DictConfig) -> None:
        try:
            task(config)
        except DataworthError as error:  # Hydra would print a line of its own first
            sys.exit(f"error: {error}")

    try:
        hydra.main(str(catalog.CONF), command, version_base="1.3")(plainly)()
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        sys.exit(f"error: {_explained(error, command)}")
    except OSError as error:
        sys.exit(f"error: {error}. Check that hydra.run.dir is a writable folder with free space.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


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


def _tidied(arguments: list[str]) -> list[str]:
    """Hydra wants `-m` before the overrides, and paths with accents or commas in quotes."""
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    return flags + [_quoted(a, bool(flags)) for a in arguments if a not in flags]


def _quoted(argument: str, sweep: bool) -> str:
    key, equals, text = argument.partition("=")
    if not equals or key.startswith("-") or text.startswith(("'", '"')):
        return argument
    is_path = key.endswith(("path", "dir")) and "${" not in text and text != "null"
    try:
        several = OverridesParser.create().parse_override(argument).is_sweep_override()
        if not is_path or (several and sweep):
            return argument
    except HydraException:
        pass
    parts = text.split(",") if sweep else [text]
    return key + "=" + ",".join("'" + part.replace("'", "\\'") + "'" for part in parts)


def _explained(error: Exception, command: str) -> str:
    text = str(error).strip()
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return str(unknown(group, name, [o for o in error.options if not o.startswith("_")]))
    if found := re.match(r"Could not override '([^']+)'", text):
        return str(unknown("setting", found[1], _keys_near(found[1], command)))
    if isinstance(error, OverrideParseException):
        return f"{error.override!r} is not a setting: write key=value."
    if found := re.match(r"Ambiguous value for argument '([^']+)'", text):
        return f"{found[1]} gives several values: add -m to sweep over them."
    return " ".join(text.split())[:300]


def _keys_near(key: str, command: str) -> list[str]:
    """The settings that stand where `key` was looked for."""
    known, group = catalog.settings(command), key.partition(".")[0]
    if group == key or group not in known:
        return list(known)
    options = known[group]
    if choices := catalog.names(group):
        given = [a.partition("=")[2] for a in sys.argv if a.startswith(f"{group}=")]
        options = catalog.defaults(group, given[-1] if given and given[-1] in choices else options)
    inner = options if isinstance(options, dict) else {}
    return [f"{group}.{name}" for name in inner if name not in ("name", "_target_")]
