"""The user's own torch or Lightning module as a learner."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from dataworth import catalog
from dataworth.data.dataset import Dataset
from dataworth.errors import InputError, first_line
from dataworth.learners.base import TrainerSetup
from dataworth.learners.checkpoints import with_hyperparameters
from dataworth.learners.factory import size_arguments
from dataworth.learners.network import Network
from dataworth.settings import check_all
from dataworth.training.contract import SubsetTrainer
from dataworth.training.networks.dropout import with_seeded_dropout
from dataworth.training.networks.shape import Shape, seeded, trains_itself


@dataclass(frozen=True, kw_only=True)
class UserModule(Network):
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
            model = self.start(shape)
        return model if trains_itself(model) else with_seeded_dropout(model, seed, self.batch_size)

    def takes_weights(self, data: Dataset) -> bool:
        """A Lightning module's own training step gets only (X, y)."""
        return not trains_itself(self.initial(Shape.of(data.pool, data.n_classes), 0))

    def trainer(self, setup: TrainerSetup) -> SubsetTrainer:
        if not trains_itself(self.initial(Shape.of(setup.pool, setup.classes), 0)):
            return super().trainer(setup)
        if setup.kind == "vmap":
            raise InputError(
                "trainer=vmap would replace the module's own training step and optimiser: use "
                "trainer=lightning, or give its plain nn.Module as the learner."
            )
        return self.lightning_trainer(setup)

    def losses(self, outputs: Tensor, y: Tensor, shape: Shape) -> Tensor:
        if self.loss is None:
            return super().losses(outputs, y, shape)
        flat = outputs.flatten(0, -2)
        given = (flat[:, 0], y.flatten().to(flat)) if flat.shape[1] == 1 else (flat, y.flatten())
        losses = self.loss(*given)
        if losses.numel() != y.numel():
            raise InputError('learner.loss must give a loss for each row: use reduction="none".')
        return losses.view(y.shape)


def module(model: Any, loss: Any, **training: Any) -> UserModule:
    """`learner=module`, where the model and the loss may be dotted paths."""
    if model is None:
        raise InputError("learner=module needs a model: add learner.model=package.module.factory.")
    source = catalog.resolve("learner.model", model) if isinstance(model, str) else model
    loss = catalog.resolve("learner.loss", loss) if isinstance(loss, str) else loss
    source = with_hyperparameters(source, training.get("checkpoint"))
    check_all("learner.", training, Network)
    return UserModule(source=source, loss=loss, **training)
