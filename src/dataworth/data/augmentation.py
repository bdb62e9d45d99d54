"""A user's dataset without its augmentation, for scoring its rows. The original is not changed."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np

from dataworth.data.scan import is_random, sampled
from dataworth.data.streamed import fields, main_input
from dataworth.errors import InputError

TRANSFORM = re.compile(r"_?(\w+_)?(transforms?|tfms?|augment\w*|augs?)")
RANDOM_STEP = re.compile(r"Rand.*|.*Augment.*|AugMix|.*Jitter|Gaussian.*|Elastic.*")
SWITCHES = ("augment", "training", "train", "is_train")


def unaugmented(dataset: Any, held_out: Sequence[Any]) -> tuple[Any, str] | None:
    """The same items with no randomness, and in words how, if any of the usual ways gives them.

    `held_out` are the validation and test sets, whose transforms are tried first.
    """
    changes: list[tuple[Callable[[Any], None], str]] = [
        (partial(_take_transforms, _transforms(other)), "with the held-out rows' transform")
        for other in held_out
    ]
    changes += [(_switch_off, "with its switch off"), (_drop_random_steps, "without random steps")]
    for change, how in changes:
        try:
            plain = _changed(dataset, change)
            if not is_random(plain) and _outline(plain) == _outline(dataset):
                return plain, how
        except (InputError, AttributeError, TypeError):  # it does not work on this dataset
            continue
    return None


def _inner(dataset: Any) -> Iterator[tuple[str, Any]]:
    from torch.utils.data import Dataset

    for name, part in getattr(dataset, "__dict__", {}).items():
        if isinstance(part, Dataset):
            yield name, part


def _changed(dataset: Any, change: Callable[[Any], None]) -> Any:
    """A shallow copy of each wrapper down to the data, each with `change` made to it."""
    dataset = copy(dataset)
    for name, part in list(_inner(dataset)):
        setattr(dataset, name, _changed(part, change))
    if isinstance(getattr(dataset, "datasets", None), list):
        dataset.datasets = [_changed(part, change) for part in dataset.datasets]
    change(dataset)
    return dataset


def _own_transforms(dataset: Any) -> dict[str, Any]:
    parts = getattr(dataset, "__dict__", {}).items()
    return {k: x for k, x in parts if TRANSFORM.fullmatch(k) and (x is None or callable(x))}


def _transforms(dataset: Any) -> dict[str, Any]:
    """By name. A wrapper's counts before that of what it wraps."""
    found: dict[str, Any] = {}
    for _, part in _inner(dataset):
        found |= _transforms(part)
    return found | _own_transforms(dataset)


def _take_transforms(theirs: dict[str, Any], dataset: Any) -> None:
    for name, own in _own_transforms(dataset).items():
        if own is not None and name in theirs and "target" not in name:
            setattr(dataset, name, theirs[name])


def _switch_off(dataset: Any) -> None:
    for name in SWITCHES:
        if getattr(dataset, name, None) is True:
            setattr(dataset, name, False)
    for name, transform in _own_transforms(dataset).items():
        if hasattr(transform, "eval"):
            setattr(dataset, name, deepcopy(transform).eval())


def _drop_random_steps(dataset: Any) -> None:
    for name, transform in _own_transforms(dataset).items():
        if isinstance(steps := getattr(transform, "transforms", None), list):
            setattr(dataset, name, fewer := copy(transform))
            kept = [step for step in steps if not RANDOM_STEP.fullmatch(type(step).__name__)]
            fewer.transforms = kept or [_unchanged]
        elif RANDOM_STEP.fullmatch(type(transform).__name__):
            setattr(dataset, name, _unchanged)


def _unchanged(given: Any) -> Any:
    return given


def _outline(dataset: Any) -> list[object]:
    """What leaving out augmentation must not change: the length, shapes, types and labels."""
    outline: list[object] = [len(dataset)]
    for item in sampled(dataset, 0):
        main = main_input(item, None)
        single = [np.asarray(x).item() for x in fields(item).values() if _is_single(x)]
        outline.append((type(main), getattr(main, "shape", 0), getattr(main, "dtype", 0), single))
    return outline


def _is_single(part: Any) -> bool:
    return isinstance(part, int | float | str) or getattr(part, "shape", None) == ()
