"""One pass over a user's dataset, for its labels and for a hash of each row. No row is kept."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dataworth.arrays import Array
from dataworth.data.generators import follow_global_seed, private_generators, state_of
from dataworth.data.streamed import (
    Items,
    Key,
    Streamed,
    content_hash,
    fields,
    main_input,
    own_randomness,
    reseed,
)
from dataworth.errors import InputError

LABEL_KEYS = ("label", "labels", "target", "targets", "y", "class", "cls", "class_id", "label_id")
BLOCK, TRIED = 32, 8  # items held at a time; items on which randomness is looked for


def scan(
    dataset: Any,
    collate: Callable[[list[Any]], Any] | None = None,
    label: Key | bool | None = None,
    plain: Any = None,
) -> tuple[Streamed, Array | None]:
    """The rows of anything with `len` and integer indices, and their labels if they have any.

    Args:
        collate: makes a batch of a list of items. By default torch's.
        label: where a batch holds the labels, or False for none. By default a tuple's second
            part or a dict's `label`, `target` or `y`, if that is one class or number for each row.
        plain: the same items without augmentation.
    """
    collate = _collation(collate)
    if not len(dataset):
        raise InputError("A Dataset has no items: check its path and its split.")
    plain = dataset if plain is None else plain
    items = Items(dataset, plain, collate, None, np.empty(0), random=is_random(dataset))
    if items.random:  # also those that only a rare branch draws from
        items = replace(items, generators=private_generators([dataset, plain]))
    hashes, labels, shapes = [], [], set()
    with own_randomness():
        for start in range(0, len(dataset), BLOCK):
            block = [items.read(i, None) for i in range(start, min(start + BLOCK, len(dataset)))]
            reseed(0)
            batch = _collated(collate, block)
            if not start:
                key = _label_key(batch, len(block), label)
                shape = tuple(getattr(main_input(batch, key), "shape", (0,))[1:])
                pairs = not isinstance(block[0], Mapping) and key == 1 and len(block[0]) == 2
            hashes += [content_hash(_inputs(item, key)) for item in block]
            shapes.add(tuple(getattr(fields(batch).get(0), "shape", (0,))[1:]))
            if key is not None:
                labels.append(np.array(_listed(batch[key])).reshape(len(block)))
    simple = pairs and shapes == {shape} and collate is stacking
    found = np.frombuffer(b"".join(hashes), np.uint64)
    items = replace(items, label=key, hashes=found, shape=shape, simple=simple)
    return Streamed.of(items), np.concatenate(labels) if labels else None


def has_label(dataset: Any, collate: Callable[[list[Any]], Any] | None, label: object) -> bool:
    """Whether a batch of its first item has one class or number at `label`."""
    with own_randomness():
        parts = fields(_collation(collate)([dataset[0]])) if len(dataset) else {}
    return any(key == label and _one_for_each(part, 1) for key, part in parts.items())


def _collation(given: Callable[[list[Any]], Any] | None) -> Callable[[list[Any]], Any]:
    from torch.utils.data import default_collate

    return stacking if given is None or given is default_collate else given


def stacking(items: list[Any]) -> Any:
    """Torch's usual collation, which here takes images and lists of numbers too."""
    import torch
    from torch.utils.data import default_collate

    def as_tensor(part: Any) -> Any:
        """A tensor where it can be, so that items from several datasets stack together."""
        if isinstance(part, torch.Tensor):
            return part.detach()
        if isinstance(part, str):
            return str(part)
        if hasattr(part, "getbands"):  # a PIL image
            pixels = np.asarray(part if part.mode == "L" else part.convert("RGB"), np.float32)
            part = np.atleast_3d(pixels).transpose(2, 0, 1) / 255
        first = part[0] if isinstance(part, list) and part else part
        numeric = isinstance(first, int | float | np.ndarray | np.generic)
        return torch.from_numpy(np.array(part, order="C")) if numeric else part

    if isinstance(items[0], Mapping):
        items = [{key: as_tensor(part) for key, part in item.items()} for item in items]
    elif type(items[0]) in (tuple, list):
        items = [list(map(as_tensor, item)) for item in items]
    return default_collate(items)


def sampled(dataset: Any, seed: int) -> list[Any]:
    """A few items from all over the dataset, each read under a seed of its own."""
    items, generators = [], private_generators(dataset)
    with own_randomness():
        for turn, index in enumerate(_tried(dataset)):
            reseed(seed * TRIED + turn)
            follow_global_seed(generators)
            items.append(dataset[index])
    return items


def is_random(dataset: Any) -> bool:
    """Whether reading items draws from a generator, even if that seldom changes them."""
    import random

    import torch

    def next_draws() -> tuple[float, ...]:
        return float(torch.rand(())), np.random.random(), random.random()

    with own_randomness():
        reseed(0)
        untouched = next_draws()
        reseed(0)
        for index in _tried(dataset):
            dataset[index]
        return next_draws() != untouched or _moves_a_private_generator(dataset)


def _moves_a_private_generator(dataset: Any) -> bool:
    generators = private_generators(dataset)
    before = list(map(state_of, generators))
    with own_randomness():
        for index in _tried(dataset) if generators else ():
            dataset[index]
    return list(map(state_of, generators)) != before


def _tried(dataset: Any) -> list[int]:
    return np.linspace(0, len(dataset) - 1, TRIED).astype(int).tolist()


def _collated(collate: Callable[[list[Any]], Any], block: list[Any]) -> Any:
    try:
        return collate(block)
    except RuntimeError as error:
        if "size" not in str(error):
            raise
        raise InputError(
            "A Dataset's inputs must all have one shape: add a transform to resize, or give a "
            "DataLoader whose collate_fn pads them."
        ) from error


def _listed(labels: Any) -> Any:
    return labels.tolist() if hasattr(labels, "tolist") else labels


def _label_key(batch: Any, rows: int, given: Key | bool | None) -> Key | None:
    if given is False:
        return None
    parts = fields(batch)
    usable = [key for key, part in parts.items() if _one_for_each(part, rows)]
    if given is None or given is True:
        return next((key for key in (1, *LABEL_KEYS) if key in usable), None)
    if given not in usable:
        raise InputError(
            f"data.label={given} is not one class or number for each row of a batch, which has "
            f"{', '.join(map(repr, parts))}: name such a part, or give data.label=false."
        )
    return given


def _one_for_each(part: Any, rows: int) -> bool:
    if isinstance(part, tuple | list):
        return len(part) == rows and all(isinstance(x, str | int | float) for x in part)
    return tuple(getattr(part, "shape", ())) in ((rows,), (rows, 1))


def _inputs(item: Any, label: Key | None) -> list[Any]:
    """What makes two items copies: beside an array, neither the label, a name nor an index."""
    parts = [part for key, part in fields(item).items() if key != label]
    if not any(math.prod(getattr(part, "shape", ())) > 1 for part in parts):
        return parts
    return [part for part in parts if not isinstance(part, str | int | np.integer)]
