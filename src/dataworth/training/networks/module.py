"""The Lightning module. Importing this takes seconds, so only code that trains with it does."""

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from dataworth.training.networks.dropout import begin_step, dropouts
from dataworth.training.networks.shape import Shape, TorchLearner, as_outputs


class Fit(LightningModule):
    """Trains a learner's model on one subset, whose rows weigh `size`, with classes `has_class`."""

    has_class: Tensor

    def __init__(
        self,
        learner: TorchLearner,
        model: nn.Module,
        shape: Shape,
        has_class: Tensor,
        size: float,
        measured: bool,
    ) -> None:
        super().__init__()
        self.model, self.shape = model, shape
        self.learner, self.rows, self.measured = learner, size, measured
        self.seeded_layers = dropouts(model)
        self.register_buffer("has_class", has_class, persistent=False)

    def forward(self, X: Tensor) -> Tensor:
        outputs = as_outputs(self.model(X))
        return outputs.masked_fill(~self.has_class, -1e30) if self.shape.classes > 2 else outputs

    def training_step(self, batch: tuple[Tensor, ...]) -> Tensor:
        begin_step(self.seeded_layers, self.global_step)
        loss = self.loss(*batch)
        if self.measured:
            self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch[1]))
        return loss

    def loss(self, X: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
        """`weights` are sample weights over the subset's mean."""
        share, size = X.new_full((len(y),), 1 / len(y)), X.new_tensor(self.rows)
        share = share if weights is None else share * weights
        parameters = dict(self.model.named_parameters())
        return self.learner.objective(
            self(X), y, share, self.has_class, size, parameters, self.shape
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.learner.optimiser(p for p in self.model.parameters() if p.requires_grad)
