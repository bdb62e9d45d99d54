"""From a `data=` choice to a data set."""

import inspect
from collections.abc import Callable
from dataclasses import replace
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
    given: dict[str, Any] = choice.options | {
        "task": choice.options.get("task") or task,
        "name": choice.name,
    }
    check("data.seed", given["seed"], Natural)
    steps: tuple[Callable[..., Any], ...] = (choice.target, draw, corrupt)
    read, drawn, spoilt = (_options_of(step, given) for step in steps)
    loaded = choice.target(**read)
    data = draw(loaded, **drawn) if isinstance(loaded, Source) else loaded
    if choice.name == "images":
        from dataworth.data.image_encoder import ImageEncoder

        data = replace(
            data, encoder=ImageEncoder(given["embed"], given["size"], data.pool.X.shape[1:])
        )
    return corrupt(data, **spoilt).with_positive(given.get("positive"))


def _options_of(step: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options that `step` names, or all of them if it takes `**settings`."""
    names = inspect.signature(step).parameters
    takes_all = str(names.get("settings")).startswith("**")
    options = {name: value for name, value in given.items() if name in names or takes_all}
    check_all("data.", options, step)
    return options
