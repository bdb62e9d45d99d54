"""Ranges for settings, declared in annotations and checked before any work starts."""

import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from dataworth.errors import InputError


@dataclass(frozen=True)
class Rule:
    holds: Callable[[Any], bool]
    wording: str


Count = Annotated[int, Rule(lambda x: x >= 1, "a whole number, 1 or more")]
Natural = Annotated[int, Rule(lambda x: x >= 0, "a whole number, 0 or more")]
Positive = Annotated[float, Rule(lambda x: x > 0, "a number above 0")]
NonNegative = Annotated[float, Rule(lambda x: x >= 0, "a number, 0 or more")]
Share = Annotated[float, Rule(lambda x: 0 <= x <= 1, "a number from 0 to 1")]
Chance = Annotated[float, Rule(lambda x: 0 < x < 1, "a number above 0 and below 1")]
Fraction = Annotated[float, Rule(lambda x: 0 <= x < 1, "a number from 0 to below 1")]


class Named:
    """A part that results call by `name`: its class's own, unless it gives another."""

    name: str

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and "name" not in cls.__annotations__:
            cls.name = cls.__name__


_WORDING = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    type(None): "null",
}


def check(setting: str, value: object, hint: Any) -> None:
    """Refuse a `value` that the annotation `hint` does not allow."""
    rule = _rule(hint)
    if not rule.holds(value):
        raise InputError(f"{setting}={value!r} is not allowed: give {rule.wording}.")


def check_all(prefix: str, values: Mapping[str, object], target: Callable[..., Any]) -> None:
    """Check each of `values` against the annotation that `target` has for it."""
    hints = typing.get_type_hints(target, include_extras=True) if values else {}
    for name, value in values.items():
        check(prefix + name, value, hints.get(name, Any))


def required_arguments(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    loose = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [p.name for p in parameters if p.default is p.empty and p.kind not in loose]


def _rule(hint: Any) -> Rule:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        base, extra = _rule(args[0]), args[1]
        return Rule(lambda x: base.holds(x) and extra.holds(x), extra.wording)
    if origin is Literal:
        return Rule(lambda x: x in args, "one of " + ", ".join(map(str, args)))
    if origin in (typing.Union, types.UnionType):
        rules = [_rule(arg) for arg in args]
        wording = ", or ".join(rule.wording for rule in rules)
        return Rule(lambda x: any(rule.holds(x) for rule in rules), wording)
    if origin is Sequence:
        item = _rule(args[0])
        return Rule(
            lambda x: isinstance(x, list | tuple) and all(map(item.holds, x)),
            f"a list such as [a,b], each {item.wording}",
        )
    if hint in _WORDING:
        return Rule(lambda x: _is_a(x, hint), _WORDING[hint])
    return Rule(lambda _: True, "an object")


def _is_a(value: object, kind: type) -> bool:
    if isinstance(value, bool):
        return kind is bool
    if kind is float:
        return isinstance(value, numbers.Real) and math.isfinite(value)
    return isinstance(value, numbers.Integral if kind is int else kind)
