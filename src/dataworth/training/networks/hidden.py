"""The features that a trained network's last layer sees."""

import torch
from torch import Tensor, nn

from dataworth.arrays import Array, Ints
from dataworth.training.networks.base import NetworkTrainer

BATCH = 256


def last_hidden_layer(trainer: NetworkTrainer, rows: Ints) -> Array | None:
    """(n, width) for the pool, in the model of `rows`. None if it ends in no linear layer."""
    model, inputs = trainer.model(rows), list[Tensor]()
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    features = []
    with torch.no_grad():
        for batch in trainer.X.split(BATCH):
            model(batch)
            if not inputs or len(inputs[-1]) != len(batch):
                return None
            features.append(inputs[-1].flatten(1))
            inputs.clear()
    return torch.cat(features).cpu().numpy()
