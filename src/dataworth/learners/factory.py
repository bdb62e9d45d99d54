"""Which of a model factory's arguments are the numbers of inputs and outputs."""

import math
import re
from collections.abc import Callable
from typing import Any

import torch

from dataworth.errors import InputError
from dataworth.settings import required_arguments
from dataworth.training.networks.shape import Shape, seeded

# These match names in lower case without underscores, so `n_inputs` and `nInputs` are alike.
_COUNT = "n|nb|num|number|of|d|dim|dims|dimension|dimensions|size|count|len|units|shape|channels"
_FEATURES = "feat|feats|feature|features"
_INPUT = f"in|inp|input|inputs|x|cols|columns|{_FEATURES}"
_OUTPUT = "out|output|outputs|y|cls|class|classes|label|labels|target|targets|logits"
INPUT_NAME = re.compile(f"({_COUNT}|width)*({_INPUT})({_COUNT}|width|{_FEATURES})*")
OUTPUT_NAME = re.compile(f"({_COUNT}|width)*({_OUTPUT})({_COUNT}|width|{_FEATURES})*")
HYPERPARAMETER_NAME = re.compile(
    "^(lr|wd|eps|seed)$|learning|rate$|decay|momentum|drop|hid|width|depth|layer|block|head|batch"
)
# Names that say nothing either way, such as `d`, `k` or `_`, go by their position.
PLAIN_NAME = re.compile(f"[a-z]?|n[a-z]|({_COUNT})+[12]?")


def size_arguments(factory: Callable[..., Any], shape: Shape) -> dict[str, int]:
    """A value for each argument that `factory` requires. Any that is no size is refused.

    An argument is a size if its name says so, or else if the model's shape follows it.
    """
    sizes = {"inputs": math.prod(shape.features), "outputs": shape.classes or 1}
    names = required_arguments(factory)
    roles = {name: role for name in names if (role := _role_by_name(name))}
    others = [name for name in names if name not in roles]
    unused = [role for role in sizes if role not in roles.values()]
    settings = [name for name in others if HYPERPARAMETER_NAME.search(_squashed(name))]
    if settings or len(others) > len(unused):
        raise _missing_values(settings or others)
    if len(set(roles.values())) < len(roles):
        raise _missing_values(names)
    roles |= dict(zip(others, unused, strict=False))
    arguments = {name: sizes[roles[name]] for name in names}
    for name in others:
        by_position = len(names) == 2 and PLAIN_NAME.fullmatch(_squashed(name))
        if not by_position and not _shape_follows(factory, arguments, name, roles[name], shape):
            raise _missing_values(others)
    return arguments


def _squashed(name: str) -> str:
    return name.lower().replace("_", "")


def _role_by_name(name: str) -> str | None:
    if OUTPUT_NAME.fullmatch(_squashed(name)):
        return "outputs"
    return "inputs" if INPUT_NAME.fullmatch(_squashed(name)) else None


def _shape_follows(
    factory: Callable[..., Any], arguments: dict[str, int], name: str, role: str, shape: Shape
) -> bool:
    """Whether one more for `name` gives one more output, or a model that rejects the rows."""

    def output_width(trial: dict[str, int]) -> int | None:
        try:
            with seeded(0), torch.no_grad():
                return factory(**trial).eval()(torch.zeros(2, *shape.features))[0].numel()
        except Exception:  # the user's code, on arguments that may make no sense to it
            return None

    if output_width(arguments) is None:
        return False
    changed = output_width(arguments | {name: arguments[name] + 1})
    return changed is None if role == "inputs" else changed == arguments[name] + 1


def _missing_values(names: list[str]) -> InputError:
    return InputError(
        f"The learner needs {' and '.join(names)}, and only arguments such as inputs and outputs "
        f"are filled in: give defaults, or add "
        f"++learner.{names[0]}=VALUE (in Python, use functools.partial)."
    )
