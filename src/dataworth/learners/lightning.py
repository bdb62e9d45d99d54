"""The Lightning modules. Importing this takes seconds, so only code that trains with it does."""

from typing import Any

import torch
import torchmetrics
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from dataworth.learners.dropout import begin_step, dropouts
from dataworth.learners.network import Network, Shape, as_outputs


class Scored(LightningModule):
    """Scores any model with torchmetrics, under `valid/` and `test/`."""

    def __init__(self, model: nn.Module, shape: Shape, measured: bool = True) -> None:
        super().__init__()
        self.model, self.shape = model, shape
        if measured:
            self.valid_metrics = _metrics(shape.classes).clone(prefix="valid/")
            self.test_metrics = _metrics(shape.classes).clone(prefix="test/")

    def forward(self, X: Tensor) -> Tensor:
        return as_outputs(self.model(X))

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        self._measure(self.valid_metrics, *batch)

    def test_step(self, batch: tuple[Tensor, Tensor]) -> None:
        self._measure(self.test_metrics, *batch)

    def _measure(self, metrics: torchmetrics.MetricCollection, X: Tensor, y: Tensor) -> None:
        outputs = self(X)
        if self.shape.classes > 2:
            metrics.update(outputs.softmax(1), y)
        else:
            metrics.update(outputs[:, 0].sigmoid() if self.shape.classes else outputs[:, 0], y)
        self.log_dict(metrics, batch_size=len(y))


class Fit(Scored):
    """Trains a learner's model on one subset, which has `size` rows and the classes `held`."""

    held: Tensor

    def __init__(
        self,
        learner: Network,
        model: nn.Module,
        shape: Shape,
        held: Tensor,
        size: int,
        measured: bool,
    ) -> None:
        super().__init__(model, shape, measured)
        self.learner, self.rows, self.measured = learner, size, measured
        self.seeded_layers = dropouts(model)
        self.register_buffer("held", held, persistent=False)

    def forward(self, X: Tensor) -> Tensor:
        outputs = super().forward(X)
        return outputs.masked_fill(~self.held, -1e30) if self.shape.classes > 2 else outputs

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        begin_step(self.seeded_layers, self.global_step)
        loss = self.loss(*batch)
        if self.measured:
            self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch[1]))
        return loss

    def loss(self, X: Tensor, y: Tensor) -> Tensor:
        share, size = X.new_full((len(y),), 1 / len(y)), X.new_tensor(self.rows)
        parameters = dict(self.model.named_parameters())
        return self.learner.objective(self(X), y, share, self.held, size, parameters, self.shape)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.learner.optimiser(p for p in self.model.parameters() if p.requires_grad)


def _metrics(classes: int) -> torchmetrics.MetricCollection:
    if not classes:
        chosen: dict[str, Any] = {
            "r2": torchmetrics.R2Score(),
            "mse": torchmetrics.MeanSquaredError(),
        }
    else:
        task: dict[str, Any] = {
            "task": "binary" if classes == 2 else "multiclass",
            "num_classes": classes,
        }
        chosen = {
            "accuracy": torchmetrics.Accuracy(**task),
            "f1": torchmetrics.F1Score(**task, average="macro"),
            "auroc": torchmetrics.AUROC(**task),
        }
    return torchmetrics.MetricCollection(chosen, compute_groups=False)
