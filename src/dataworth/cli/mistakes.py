"""Hydra's errors, each as one line that names the setting and the fix."""

import re
import sys
from pathlib import Path
from typing import Any

from hydra.errors import MissingConfigException, OverrideParseException

from dataworth import catalog
from dataworth.errors import unknown


def explained(error: Exception, command: str) -> str:
    text = str(error).strip()
    if isinstance(error, MissingConfigException):
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group == "hydra/launcher" and name.startswith(("joblib", "submitit")):
            return 'This launcher is not installed: run pip install ".[sweeps]" in your clone.'
        for path in (a[5:] for a in sys.argv if a.startswith("data=") and "data" in group):
            if Path(path).exists():
                kind = "images" if Path(path).is_dir() else "table"
                return f"data= takes a kind of data: write data={kind} data.path={path}."
        if error.options:
            return str(unknown(group, name, [o for o in error.options if not o.startswith("_")]))
    if found := re.match(r"Could not override '([^']+)'", text):
        group, _, option = found[1].partition(".")
        if _options(group, command).get(catalog.OPEN):
            return f"To hand {option} to the {group}'s class, add a plus: +{found[1]}=VALUE."
        if owners := [n for n in catalog.names(group) if option in catalog.defaults(group, n)]:
            choices = " or ".join(f"{group}={name}" for name in owners[::-1][:3])
            return f"{found[1]} is not a setting of this {group}: it goes with {choices}."
        return str(unknown("setting", found[1], _keys_near(found[1], command)))
    if found := re.match(r"In '([^']+)': Could not override '([^']+)'", text):
        groups = [key for key in catalog.settings(command) if catalog.names(key)]
        return f"In {found[1]}.yaml: {unknown('group', found[2], groups)}"
    if isinstance(error, OverrideParseException):
        return f"{error.override!r} is not a setting: write key=value."
    if found := re.match(r"Ambiguous value for argument '([^']+)'", text):
        return f"{found[1]} gives several values: put a list in [brackets], or add -m to sweep."
    return " ".join(text.split())[:300]


def _keys_near(key: str, command: str) -> list[str]:
    """The settings that stand where `key` was looked for."""
    known, group = catalog.settings(command), key.partition(".")[0]
    if group == key or group not in known:
        return list(known)
    return [
        f"{group}.{name}" for name in _options(group, command) if name not in catalog.NO_OPTIONS
    ]


def _options(group: str, command: str) -> dict[str, Any]:
    """The settings of a group, for the choice that was typed."""
    if (options := catalog.settings(command).get(group)) is None:
        return {}
    if choices := catalog.names(group):
        given = [a.partition("=")[2] for a in sys.argv if a.startswith(f"{group}=")]
        options = catalog.defaults(group, given[-1] if given and given[-1] in choices else options)
    return options if isinstance(options, dict) else {}
