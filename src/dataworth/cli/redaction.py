"""What a tracker may be told: no path or address of the machine, and no cell unless asked."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataworth import catalog
from dataworth.cli.overrides import COLLECTIONS, COLUMNS, PATHS

if TYPE_CHECKING:
    from dataworth.results.tables import Columns

PRIVATE_WORDS = {"id", "label", "copy", "suggested", "group"}  # in the names of private columns
HIDDEN_KEYS = re.compile(r"address|url|(.*_)?(password|secret|token|api_?key|access_key)", re.I)
_NUMBERS = re.compile(r"null|true|false|\[?(-?\d[\d.]*(e[+-]?\d+)?,? ?)+\]?", re.I)


def redacted_config(value: Any, key: str = "") -> Any:
    """The settings, with each path cut to its last name and each address or secret hidden."""
    if isinstance(value, Mapping):
        return {name: redacted_config(item, str(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [redacted_config(item, key) for item in value]
    if not isinstance(value, str) or not value:
        return value
    if HIDDEN_KEYS.fullmatch(key):
        return "hidden"
    # A model's name on a hub has a slash too, but names nothing on this machine.
    is_path = os.path.isabs(value) or value.startswith("~") or os.path.exists(value)
    return (Path(value).name or value) if is_path else value


def is_public(key: str, value: str) -> bool:
    """Whether a typed value may be in a run's name: a number, or a word for one of our options."""
    group, _, option = key.partition(".")
    names_something = key.endswith(PATHS + COLUMNS) or key.startswith(COLLECTIONS)
    if names_something or HIDDEN_KEYS.fullmatch(key.rpartition(".")[2]):
        return False
    if _NUMBERS.fullmatch(value):
        return True
    if not option:
        return value == "auto" or value in catalog.names("method" if key == "baseline" else key)
    defaults = (catalog.defaults(group, name).get(option) for name in catalog.names(group))
    is_choice = group != "data" and any(isinstance(default, str) for default in defaults)
    return is_choice and value.isidentifier()


def public_key(key: str) -> str:
    """Without the column's name that it may end with."""
    return next((start for start in COLLECTIONS if key.startswith(start)), key)


def redacted_text(text: str, config: Mapping[str, Any]) -> str:
    """A page or a JSON file that quotes the settings, with the same paths and addresses hidden."""
    from markupsafe import escape

    changes = set(_changes(config, redacted_config(config)))
    for private, public in sorted(changes, key=lambda change: -len(change[0])):
        for quoted in (lambda s: json.dumps(s)[1:-1], lambda s: str(escape(s)), str):
            text = text.replace(quoted(private), quoted(public))
    return text


def _changes(before: Any, after: Any) -> Iterator[tuple[str, str]]:
    if isinstance(before, Mapping | list):
        for key in before if isinstance(before, Mapping) else range(len(before)):
            yield from _changes(before[key], after[key])
    elif isinstance(before, str) and before != after:
        yield before, after


def shareable_columns(columns: "Columns", data: Mapping[str, Any]) -> "Columns":
    """The table without the user's own cells. Their ids give way to positions in the table."""
    import numpy as np

    ours = str(data.get("_target_")).startswith("dataworth.")
    if ours and data.get("path") is None:  # a public set
        return columns
    kept = {
        name: column
        for name, column in columns.items()
        if name in ("stage", "metric", "rank")
        or (column.dtype.kind in "biuf" and not set(name.split("_")) & PRIVATE_WORDS)
    }
    if "id" not in columns:
        return kept
    if (
        not ours
        or data["name"] == "images"
        or data.get("id") is not None
        or data.get("group") is not None
    ):
        return {"row": np.arange(len(columns["id"]))} | kept
    return {"id": columns["id"]} | kept
