"""Linear learners. Each minimises `weight` * (sum of its losses) + |w|^2 / 2."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Literal

from dataworth.data.dataset import Dataset, Rows, Task
from dataworth.learners.base import Learner, TrainerSetup
from dataworth.learners.network import Network
from dataworth.settings import Positive
from dataworth.training.networks.shape import Shape

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

    from dataworth.training.contract import SubsetTrainer
    from dataworth.training.networks.lightning import LightningTrainer

LBFGS_ROUNDS = 30  # under Lightning, each of up to 200 iterations


@dataclass(frozen=True, kw_only=True)
class LinearModel(Network):
    """`optimizer=exact` finds the minimum. The others take minibatch steps toward it."""

    optimizer: Literal["exact", "adamw", "sgd"]  # type: ignore[assignment]

    @property
    def weight(self) -> float:
        raise NotImplementedError

    def takes_sparse(self, rows: Rows) -> bool:
        return self.optimizer == "exact"

    def for_data(self, data: Dataset) -> tuple[Learner, Dataset]:
        return Learner.for_data(self, data)  # it never streams

    def trainer(self, setup: TrainerSetup) -> SubsetTrainer:
        if self.optimizer != "exact" or setup.kind == "lightning":
            return super().trainer(setup)
        from dataworth.training.convex.choice import convex_trainer

        return convex_trainer(self.weight, setup.pool, setup.classes, setup.device)

    def lightning_trainer(self, setup: TrainerSetup) -> LightningTrainer:
        if self.optimizer != "exact":
            return super().lightning_trainer(setup)
        from dataworth.training.networks.lightning import ExactLightningTrainer

        whole = replace(self, batch_size=2**62, epochs=LBFGS_ROUNDS)
        trainer = ExactLightningTrainer(whole, setup.pool, setup.classes, setup.device, setup.seed)
        return setup.priced(trainer.configured(setup.options, setup.monitored))

    def model(self, shape: Shape) -> nn.Module:
        from torch import nn

        layer = nn.Linear(math.prod(shape.features), shape.outputs)
        nn.init.zeros_(layer.weight)
        nn.init.constant_(layer.bias, shape.target_moments[0])
        return nn.Sequential(nn.Flatten(), layer)

    def penalty(self, parameters: Mapping[str, Tensor], has_class: Tensor, shape: Shape) -> Tensor:
        norm = parameters["1.weight"].square().sum((-1, -2))
        if not shape.classes:  # `losses` are squared errors in units of the target's spread
            return norm / (self.weight * shape.target_moments[1] ** 2)
        if shape.classes == 2:
            return (norm + parameters["1.bias"].square().sum(-1)) / (2 * self.weight)
        # On two classes scikit-learn fits one logit, which is a softmax with twice the penalty.
        return norm * (1 + (has_class.sum(-1) == 2)) / (2 * self.weight)

    def optimiser(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        import torch

        if self.optimizer != "exact":
            return super().optimiser(parameters)
        return torch.optim.LBFGS(
            parameters,
            max_iter=200,
            history_size=20,
            tolerance_grad=1e-9,
            tolerance_change=1e-18,
            line_search_fn="strong_wolfe",
        )


@dataclass(frozen=True, kw_only=True)
class Logistic(LinearModel):
    """Logistic regression, as scikit-learn fits it.

    Two classes: liblinear's objective, which penalises the intercept. More: multinomial, with a
    free intercept.
    """

    C: Positive
    task = "classification"

    @property
    def weight(self) -> float:
        return self.C


@dataclass(frozen=True, kw_only=True)
class Ridge(LinearModel):
    """Least squares with the penalty alpha |w|^2 and a free intercept."""

    alpha: Positive
    task = "regression"

    @property
    def weight(self) -> float:
        return 1 / self.alpha


@dataclass(frozen=True, kw_only=True)
class Linear(LinearModel):
    """The default: logistic regression for classes, ridge for numbers."""

    C: Positive
    alpha: Positive

    def for_task(self, task: Task) -> tuple[LinearModel, str]:
        kind, name = (Logistic, "logreg") if task == "classification" else (Ridge, "ridge")
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)}), name
