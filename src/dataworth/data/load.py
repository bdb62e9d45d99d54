"""From a `data=` choice to a data set."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dataworth import catalog
from dataworth.data.corrupt import corrupt
from dataworth.data.dataset import Dataset, Task
from dataworth.data.given import DATA_KEYWORDS, dataset_from_inputs
from dataworth.data.split_rules import with_cv
from dataworth.data.splits import Source, draw
from dataworth.errors import InputError, first_line
from dataworth.settings import Natural, check, check_all

DataSpec = catalog.Spec | Callable[..., object]
CORRUPTION = ("seed", "flip", "duplicate", "archetypes")
OUR_OPTIONS = (*CORRUPTION, "positive", "cv")  # unless a user's function takes them


def load(
    spec: DataSpec, task: Task | None = None, needs_targets: bool = True, /, **options: Any
) -> Dataset:
    """Read, draw rows if it is a named set, and corrupt. `task` is what the learner expects."""
    if callable(spec):
        return _users(spec, getattr(spec, "__name__", "data"), task, options)
    named = {"name": spec} if isinstance(spec, str) else spec
    choice = catalog.choose("data", {**named, **options})
    if choice.foreign:
        return _users(choice.target, choice.name, task, choice.options)
    settings = choice.options | {"task": choice.options.get("task") or task, "name": choice.name}
    if "needs_targets" in inspect.signature(choice.target).parameters:
        settings["needs_targets"] = needs_targets
    check("data.seed", settings["seed"], Natural)
    steps: tuple[Callable[..., Any], ...] = (choice.target, draw, corrupt)
    read, drawn, spoilt = (_options_of(step, settings) for step in steps)
    loaded = choice.target(**read)
    data = draw(loaded, **drawn) if isinstance(loaded, Source) else loaded
    data = with_cv(data, settings.get("cv"))
    return corrupt(data, **spoilt).with_positive(settings.get("positive"))


def as_in_format_1(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `data=` settings under which a table or a folder is read as it was then."""
    earlier: dict[object, dict[str, bool]] = {
        "table": {"entity": False},
        "images": {"stream": False},
    }
    return {**settings, **earlier.get(settings.get("name"), {})}


def _users(
    function: Callable[..., object], name: str, task: Task | None, options: dict[str, Any]
) -> Dataset:
    """`function` gives a data set, (X, y), or a dict of X, y and more keywords for data."""
    taken = inspect.signature(function).parameters
    ours = {k: x for k, x in options.items() if k in OUR_OPTIONS and k not in taken}
    try:
        loaded = function(**{key: x for key, x in options.items() if key not in ours})
    except Exception as error:  # the user's code
        raise InputError(f"data={name} could not be loaded ({first_line(error)}).") from error
    keywords = dict(loaded) if isinstance(loaded, Mapping) else {"X": loaded}
    if isinstance(loaded, tuple) and len(loaded) == 2:
        keywords = {"X": loaded[0], "y": loaded[1]}
    if keywords.get("X") is None or keywords.keys() - {"X", "y", *DATA_KEYWORDS}:
        raise InputError(
            f"data={name} must return (X, y), or a dict of X, y and {', '.join(DATA_KEYWORDS)}."
        )
    data = dataset_from_inputs(keywords.pop("X"), keywords.pop("y", None), task, **keywords)
    data = with_cv(data, ours.get("cv"))
    spoilt = _options_of(corrupt, catalog.defaults("data", "arrays") | ours)
    return corrupt(replace(data, name=name), **spoilt).with_positive(ours.get("positive"))


def _options_of(step: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options that `step` names, or all of them if it takes `**settings`."""
    names = inspect.signature(step).parameters
    takes_all = str(names.get("settings")).startswith("**")
    options = {name: value for name, value in given.items() if name in names or takes_all}
    check_all("data.", options, step)
    return options
