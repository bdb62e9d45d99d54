"""From a `learner=` setting to a learner."""

from collections.abc import Mapping
from typing import Any

from dataworth import catalog


def learner_of(spec: Any) -> tuple[Any, str]:
    """The learner that a name, a config or an object stands for, and what to call it."""
    choice = catalog.choose("learner", spec) if isinstance(spec, str | Mapping) else None
    if choice and not choice.foreign:
        return choice(), choice.name
    from dataworth.learners.own import adapted

    if choice:
        return adapted(choice.target, choice.options), choice.name
    return adapted(spec, {}), getattr(spec, "__name__", type(spec).__name__)
