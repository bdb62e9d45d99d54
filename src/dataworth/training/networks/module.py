"""The Lightning module. Importing this takes seconds, so only code that trains with it does."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from dataworth.training.networks.batches import Batch, mean_loss, row_losses, scores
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

    def forward(self, X: Tensor | Batch) -> Tensor:
        outputs = scores(self.model, X) if isinstance(X, Batch) else as_outputs(self.model(X))
        return outputs.masked_fill(~self.has_class, -1e30) if self.shape.classes > 2 else outputs

    def training_step(self, batch: tuple[Any, ...]) -> Tensor:
        begin_step(self.seeded_layers, self.global_step)
        loss = self.loss(*batch)
        if self.measured:
            self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch[1]))
        return loss

    def validation_step(self, batch: tuple[Any, ...]) -> None:
        """For a callback such as `EarlyStopping`."""
        self.log("val_loss", self.loss(*batch), batch_size=len(batch[1]))

    def loss(self, X: Tensor | Batch, y: Tensor, weights: Tensor | None = None) -> Tensor:
        """`weights` are sample weights over the subset's mean."""
        if isinstance(X, Batch) and X.label is None:
            if weights is None:
                return mean_loss(self.model, X)
            return (row_losses(self.model, X) * weights).mean()
        outputs = self(X).to(self.dtype)  # mixed precision gives fewer bits
        share, size = outputs.new_full((len(y),), 1 / len(y)), outputs.new_tensor(self.rows)
        share = share if weights is None else share * weights
        parameters = dict(self.model.named_parameters())
        return self.learner.objective(
            outputs, y, share, self.has_class, size, parameters, self.shape
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        parameters = [p for p in self.model.parameters() if p.requires_grad]
        optimiser = self.learner.optimiser(parameters)
        if optimiser.defaults.get("fused") and self.trainer.gradient_clip_val:
            # Lightning cannot clip for a fused optimiser under mixed precision.
            kept = {name: optimiser.defaults[name] for name in ("lr", "weight_decay")}
            return torch.optim.AdamW(parameters, **kept)
        return optimiser
