"""From a `data=` choice to a data set."""

import inspect
from collections.abc import Callable
from typing import Any

from dataworth import catalog
from dataworth.data.corrupt import corrupt
from dataworth.data.dataset import Dataset, Task
from dataworth.data.splits import Source, draw
from dataworth.settings import Natural, check, check_all


def load(spec: catalog.Spec, task: Task | None = None, **options: Any) -> Dataset:
    """Read, draw rows if it is a named set, and corrupt. `task` is what the learner expects."""
    named = {"name": spec} if isinstance(spec, str) else spec
    choice = catalog.choose("data", {**named, **options})
    given = choice.options | {"task": choice.options.get("task") or task, "name": choice.name}
    check("data.seed", given["seed"], Natural)
    steps: tuple[Callable[..., Any], ...] = (choice.target, draw, corrupt)
    read, drawn, spoilt = (_options_of(step, given) for step in steps)
    loaded = choice.target(**read)
    return corrupt(draw(loaded, **drawn) if isinstance(loaded, Source) else loaded, **spoilt)


def _options_of(step: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    own = {name: given[name] for name in inspect.signature(step).parameters if name in given}
    check_all("data.", own, step)
    return own
