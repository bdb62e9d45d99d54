"""The choices in `conf/`, read without Hydra.

Each choice is one YAML file: a `_target_` and its options. Those files are the only place that
states a default, so Python and the command line cannot drift apart.
"""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml

from dataworth.errors import InputError, first_line, unknown
from dataworth.settings import check_all, required_arguments

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package. In a checkout it lies at the top level.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader

# A name, or a mapping of `name` or `_target_` with options.
Spec = str | Mapping[str, Any]
Part = TypeVar("Part")
OPEN = "_open_"
NO_OPTIONS = ("name", "_target_", OPEN)


@dataclass(frozen=True)
class Choice:
    """A target with its options checked and bound. Imports are slow, so it waits for its use."""

    group: str
    name: str
    path: str
    options: dict[str, Any]
    foreign: bool = False  # the target is the user's own

    @functools.cached_property
    def target(self) -> Any:
        return resolve(f"{self.group}._target_", self.path)

    def __call__(self, *args: Any, **more: Any) -> Any:
        return self.target(*args, **self.options, **more)


@functools.cache
def names(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("[!_]*.yaml"))


def defaults(group: str, name: str) -> dict[str, Any]:
    if name not in names(group):
        raise unknown(group, name, names(group))
    return dict(_read(CONF / group / f"{name}.yaml"))


def settings(command: str) -> dict[str, Any]:
    """A command's default settings. A group's entry is the name of its default choice."""
    found = _read(CONF / f"{command}.yaml")
    return {key: value for key, value in found.items() if "hydra" not in key}


def name_of(spec: object) -> str | None:
    """The name that a spec gives, if it is one."""
    return (
        spec if isinstance(spec, str) else spec.get("name") if isinstance(spec, Mapping) else None
    )


def choose(group: str, spec: Spec, /, **overrides: Any) -> Choice:
    """The choice that `spec` names in `group`, with `overrides` laid over its defaults.

    An option that its YAML lacks is refused, unless that says `_open_`: then the target checks it.
    """
    given = {**({"name": spec} if isinstance(spec, str) else spec), **overrides}
    name = given.pop("name", None)
    base = defaults(group, name) if name in names(group) or not given.get("_target_") else {}
    path = given.pop("_target_", None) or base.get("_target_", "")
    if foreign := bool(path) and path != base.get(
        "_target_"
    ):  # it gets only the options that the user gave
        name = name if name and not base else path.rpartition(".")[2]
        options = {k: built(f"{group}.{k}", v) for k, v in given.items() if base.get(k, ...) != v}
    else:
        options = {key: value for key, value in base.items() if key not in NO_OPTIONS}
        given.pop(OPEN, None)
        for key in given.keys() - options.keys():
            if not base.get(OPEN):
                raise unknown(f"option of {group}={name}:", key, options)
        options |= given
    choice = Choice(group, name, path, options, foreign)
    changed = {key: value for key, value in options.items() if not _same(value, base.get(key, ...))}
    if foreign or changed:
        check_all(f"{group}.", changed if path.startswith("dataworth.") else {}, choice.target)
    return choice


def build(
    group: str,
    spec: object,
    kind: type[Part],
    adapt: Callable[[Callable[..., Any], str], Part],
    /,
    **options: object,
) -> Part:
    """What fills a slot: a name, a config, an object of `kind`, or a function for `adapt`."""
    target, name = spec, getattr(spec, "__name__", type(spec).__name__)
    if isinstance(spec, str | Mapping):
        choice = choose(group, spec, **options)
        target, name, options = choice.target, choice.name, choice.options
    if isinstance(target, kind):
        for key in options:
            raise InputError(f"{key}= cannot change a {group} object: build the object with it.")
        return target
    if not callable(target):
        raise InputError(
            f"{group}={spec!r} is not a {group}: give a name, a function or a {kind.__name__}."
        )
    try:
        bound = functools.partial(target, **options) if options else target
        if isinstance(target, type) or _takes_nothing(bound):  # it makes the part
            return build(group, bound(), kind, adapt)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{group}={name} could not be built ({first_line(error)}).") from error
    return adapt(bound, name)


def _takes_nothing(function: Callable[..., Any]) -> bool:
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    return not required_arguments(function) and inspect.Parameter.VAR_POSITIONAL not in kinds


def _same(given: Any, default: Any) -> bool:
    return type(given) is type(default) and given == default


def built(setting: str, value: Any) -> Any:
    """An option with each nested `_target_` called, as in the steps of a pipeline."""
    if isinstance(value, list):
        return [built(setting, item) for item in value]
    if not isinstance(value, Mapping):
        return value
    options = {key: built(f"{setting}.{key}", item) for key, item in value.items()}
    if "_target_" not in options:
        return options
    target = resolve(f"{setting}._target_", options.pop("_target_"))
    try:
        return target(*options.pop("_args_", ()), **options)
    except Exception as error:
        raise InputError(f"{setting} could not be built ({first_line(error)}).") from error


def resolve(setting: str, path: str) -> Any:
    """Import what a dotted path names."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{setting}={path} cannot be imported ({first_line(error)}): give package.module.name."
        ) from error


@functools.cache
def _read(path: Path) -> dict[str, Any]:
    """One YAML file laid over its `defaults` list, where a group gives its choice's name."""
    own = yaml.load(path.read_text(encoding="utf-8"), _LOADER)
    merged: dict[str, Any] = {}
    for entry in own.pop("defaults", []):
        if entry != "_self_":
            merged |= entry if isinstance(entry, dict) else _read(path.with_stem(entry))
    return merged | own
