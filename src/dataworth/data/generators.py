"""Random generators that a user's dataset or its transforms hold for themselves."""

import pickle
import random
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

MAX_DEPTH, MAX_LISTED = 7, 64  # of attributes; and the parts of a list or dict that are looked at


def private_generators(dataset: Any) -> list[Any]:
    import torch

    kinds = np.random.Generator, np.random.RandomState, random.Random, torch.Generator
    seen, level, generators = {id(dataset)}, [dataset], []
    for _ in range(MAX_DEPTH):
        parts = {id(x): x for thing in level for x in _parts(thing) if id(x) not in seen}
        seen |= parts.keys()
        generators += [x for x in parts.values() if isinstance(x, kinds)]
        level = list(parts.values())
    return [x for x in generators if not isinstance(x, random.SystemRandom)]


def state_of(generator: Any) -> bytes:
    if hasattr(generator, "manual_seed"):
        return generator.get_state().numpy().tobytes()
    return pickle.dumps(generator)


def follow_global_seed(generators: Sequence[Any]) -> None:
    """Seed each from Python's global generator."""
    for generator in generators:
        seed = random.getrandbits(32)
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state
        else:
            (generator.manual_seed if hasattr(generator, "manual_seed") else generator.seed)(seed)


def _parts(thing: Any) -> Iterator[Any]:
    if isinstance(thing, Mapping):
        thing = thing.values() if type(thing).__module__ in ("builtins", "collections") else ()
    elif not isinstance(thing, list | tuple):
        is_object = not isinstance(thing, type | ModuleType)
        yield from getattr(thing, "__dict__", {}).values() if is_object else ()
        return
    yield from (part for part, _ in zip(thing, range(MAX_LISTED), strict=False))
