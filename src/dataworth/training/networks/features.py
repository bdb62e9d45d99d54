"""A network's own features: what enters the last linear layer that runs."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dataworth.arrays import Array, Matrix
from dataworth.data.dataset import Rows
from dataworth.data.devices import full_precision
from dataworth.training.networks.base import NetworkTrainer
from dataworth.training.networks.batches import Batch, mean_loss, outputs
from dataworth.training.networks.shape import seeded


class HiddenLayer:
    """Of the trainer's model: as it starts if that is pretrained, and else fitted to the pool."""

    def __init__(self, trainer: NetworkTrainer) -> None:
        self.trainer = trainer
        self.made: dict[int, tuple[Matrix, Array]] = {}  # holding X keeps its id from being reused

    @cached_property
    def model(self) -> nn.Module:
        trainer = self.trainer
        if trainer.is_pretrained:
            return deepcopy(trainer.initial).eval()
        weights = trainer.pool.weights
        return trainer.model(
            np.arange(len(trainer.pool)) if weights is None else weights.nonzero()[0]
        )

    def __call__(self, rows: Rows) -> Array:
        """(rows, d), worked out once for the same inputs."""
        if id(rows.X) not in self.made:
            model, batches = self.model, self.trainer.batches(rows)
            with full_precision(), torch.no_grad(), seeded(self.trainer.seed):
                parts = [hidden_features(model, batch).float().cpu() for batch in batches]
            self.made[id(rows.X)] = rows.X, torch.cat(parts).numpy()
        return self.made[id(rows.X)][1]


def hidden_features(model: nn.Module, batch: Batch) -> Tensor:
    """(b, d). Over a sequence it is the mean of the places that an `attention_mask` allows.

    A model may give its own by a method `row_features(batch)`. With no linear layer, they are its
    outputs.
    """
    if callable(own := getattr(model, "row_features", None)):
        return own(batch.items)
    entered: list[Tensor] = []

    def keep(_: nn.Module, given: tuple[Any, ...]) -> None:
        entered[:] = given[:1]

    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(keep) for layer in layers]
    try:
        made = mean_loss(model, batch) if layers and batch.label is None else outputs(model, batch)
    finally:
        for hook in hooks:
            hook.remove()
    if not entered:
        return made.reshape(batch.rows, -1)
    hidden = entered[0].reshape(batch.rows, -1, entered[0].shape[-1])  # (b, places, d)
    mask = batch.items.get("attention_mask") if hasattr(batch.items, "get") else None
    if not isinstance(mask, torch.Tensor) or mask.shape != hidden.shape[:2]:
        return hidden.mean(1)
    return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
