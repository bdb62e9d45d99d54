"""The user's own model as a learner: an estimator, a torch module or a Lightning module."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from dataworth import catalog
from dataworth.errors import InputError, first_line
from dataworth.learners.dropout import with_seeded_dropout
from dataworth.learners.estimators import Estimator, Scikit
from dataworth.learners.factory import required_arguments, size_arguments
from dataworth.learners.network import Network, Shape, seeded
from dataworth.settings import check_all


@dataclass(frozen=True, kw_only=True)
class Own(Network):
    """`source` is a module, or what makes one: with no arguments, or from (inputs, outputs)."""

    source: Any
    loss: Callable[[Tensor, Tensor], Tensor] | None

    def model(self, shape: Shape) -> nn.Module:
        if isinstance(self.source, nn.Module):
            return deepcopy(self.source).cpu()
        sizes = size_arguments(self.source, shape)
        try:
            made = self.source(**sizes)
        except Exception as error:
            raise InputError(
                f"The learner could not be built ({first_line(error)}): a factory takes no "
                "arguments, or the numbers of inputs and outputs."
            ) from error
        if not isinstance(made, nn.Module):
            raise InputError(f"The learner's factory gave {type(made).__name__}: give a module.")
        return made

    def initial(self, shape: Shape, seed: int) -> nn.Module:
        with seeded(seed):
            model = self.model(shape)
        return model if trains_itself(model) else with_seeded_dropout(model, seed, self.batch_size)

    def losses(self, outputs: Tensor, y: Tensor, shape: Shape) -> Tensor:
        if self.loss is None:
            return super().losses(outputs, y, shape)
        flat = outputs.flatten(0, -2)
        given = (flat[:, 0], y.flatten().to(flat)) if flat.shape[1] == 1 else (flat, y.flatten())
        losses = self.loss(*given)
        if losses.numel() != y.numel():
            raise InputError('learner.loss must give a loss for each row: use reduction="none".')
        return losses.view(y.shape)


def module(model: Any, loss: Any, **training: Any) -> Own:
    """`learner=module`, where the model and the loss may be dotted paths."""
    if model is None:
        raise InputError("learner=module needs a model: add learner.model=package.module.factory.")
    source = catalog.resolve("learner.model", model) if isinstance(model, str) else model
    loss = catalog.resolve("learner.loss", loss) if isinstance(loss, str) else loss
    check_all("learner.", training, Network)
    return Own(source=source, loss=loss, **training)


def trains_itself(model: object) -> bool:
    """Whether it is a Lightning module, from either of Lightning's two packages."""
    return any(kind.__name__ == "LightningModule" for kind in type(model).__mro__)


def adapted(given: Any, options: dict[str, Any]) -> Any:
    """The learner that an estimator, a module or a maker of either stands for."""
    if isinstance(given, Network | Estimator):
        return given
    if not isinstance(given, nn.Module | type) and hasattr(given, "fit"):
        return Scikit(given)
    if not callable(given):
        raise InputError(
            f"learner={given!r} is not a model: give a name, a scikit-learn estimator, a torch "
            "module or a function that makes one."
        )
    if isinstance(given, nn.Module):
        return catalog.choose("learner", "module", model=given)()
    # Options such as `epochs` are for training, unless the user's own target takes them.
    own = inspect.signature(given).parameters
    usual = catalog.defaults("learner", "module")
    training = {key: value for key, value in options.items() if key in usual}
    positional = options.pop("_args_", ())
    make = partial(
        given, *positional, **{k: v for k, v in options.items() if k in own or k not in training}
    )
    if not required_arguments(make):
        try:
            with seeded(0):
                made = make()
        except Exception as error:
            message = f"The learner could not be built ({first_line(error)}): check its options."
            raise InputError(message) from error
        if not isinstance(made, nn.Module):
            return adapted(made, {})
    return catalog.choose("learner", "module", **training | {"model": make})()
