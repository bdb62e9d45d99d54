"""A tracked run's default name and group, which hold no path and no name of a file or column."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from dataworth import catalog
from dataworth.cli.overrides import as_typed
from dataworth.cli.redaction import is_public, public_key
from dataworth.jobs.record import key_of
from dataworth.report.sweep import SEEDS
from dataworth.results.saved import SWEEP

MAX_NAME_LENGTH = 128
_DEFAULT_FOLDER = re.compile(r"[\d_-]+[a-z]+_sweep")


class RunNames(NamedTuple):
    name: str
    group: str | None
    setting: str | None  # shared by the jobs of a sweep that differ only in their seeds


def run_names(
    command: str, choices: Mapping[str, str], overrides: list[str], folder: Path
) -> RunNames:
    """`choices` names what the run has of a method or selector, learner, data and metric."""
    parts = [command, *(name for group, name in choices.items() if group != "metric")]
    sweep = next((parent for parent in folder.parents if (parent / SWEEP).is_file()), None)
    if sweep is None:
        return RunNames("-".join(parts), None, None)
    varied = _varied(sweep, overrides)
    new = [word for key, word in varied.items() if word != f"{key}={choices.get(key)}"]
    new += [varied["metric"]] if "metric" in varied and varied["metric"] not in new else []
    setting = " ".join(word for key, word in varied.items() if key not in SEEDS) or "all"
    if "metric" in choices and f"metric={choices['metric']}" not in varied.values():
        setting += f" ({choices['metric']})"  # so that no mean is taken over two metrics
    named_by_us = _DEFAULT_FOLDER.fullmatch(sweep.name)
    group = sweep.name if named_by_us else f"{command}_sweep_{_digest(str(sweep.resolve()))}"
    return RunNames(" ".join(["-".join(parts), *new])[:MAX_NAME_LENGTH], group, setting)


def choice_name(group: str, spec: catalog.Spec) -> str:
    """That of a built-in choice, or else of the user's class or function."""
    name, target = catalog.name_of(spec), None if isinstance(spec, str) else spec.get("_target_")
    built_in = name in catalog.names(group)
    if built_in and target in (None, catalog.defaults(group, str(name)).get("_target_")):
        return str(name)
    return re.split("[.:]", target or group)[-1]


def _varied(sweep: Path, overrides: list[str]) -> dict[str, str]:
    """This job's word for each swept setting. A private value goes by its place in the sweep."""
    swept, varied = _swept_words(sweep), {}
    for word in overrides:
        key, value = key_of(word), word.partition("=")[2]
        if key not in swept or key.startswith("logger."):
            continue
        if is_public(key, value):
            varied[key] = f"{key}={value}"
        else:
            place = swept[key].index(word) + 1 if word in swept[key] else _digest(word)
            varied[key] = f"{public_key(key)}=#{place}"
    return varied


def _swept_words(sweep: Path) -> dict[str, list[str]]:
    """From the sweep's own config, since a job is told only its own values."""
    words: list[str] = []
    with suppress(OSError, ValueError, yaml.YAMLError, LookupError, TypeError):
        hydra: dict[str, Any] = yaml.safe_load((sweep / SWEEP).read_text("utf-8"))["hydra"]
        params = hydra["sweeper"].get("params") or {}
        words = [*(f"{key}={text}" for key, text in params.items()), *hydra["overrides"]["task"]]
    swept: dict[str, list[str]] = {}
    for word in words:
        swept.pop(key := key_of(word), None)
        with suppress(HydraException):  # the values of a glob or an interval stay unlisted
            if (parsed := OverridesParser.create().parse_override(word)).is_sweep_override():
                swept[key], prefix = [], word.partition("=")[0]
                swept[key] = [as_typed(f"{prefix}={v}") for v in parsed.sweep_string_iterator()]
    return swept


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:8]
