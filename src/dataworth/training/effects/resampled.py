"""How a fit's effects vary over blocks of the validation rows, by the infinitesimal jackknife."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dataworth.data.blocks import BLOCKS, validation_blocks
from dataworth.data.dataset import Rows
from dataworth.training.effects.base import Fit
from dataworth.training.effects.expansion import expand, shares_of
from dataworth.training.metrics import Metric, Targets

MAX_ROWS = 2000  # of the validation rows, which show the variance of all


class BlockEffects:
    """Each block's weight is doubled in turn. The slopes then change, and the effects with them."""

    def __init__(self, scored: Rows, metric: Metric, targets: Targets) -> None:
        # Whole blocks are left out of many rows, so that entities stay whole.
        blocks = validation_blocks(scored, BLOCKS * -(-len(scored) // MAX_ROWS))
        self.rows = np.flatnonzero(blocks < BLOCKS)
        targets, blocks = targets[self.rows], blocks[self.rows]
        self.metric, count, shares = metric, blocks.max() + 1, shares_of(targets)
        doubled = (shares * shares.new_tensor(1 + (blocks == block)) for block in range(count))
        self.targets = [replace(targets, weights=weights) for weights in doubled]
        # Doubling moves a mean 1 / (count + 1) of the way to the block's own.
        kept = len(self.rows) / len(scored)
        self.scale = (count + 1) * (kept / (count * max(count - 1, 1))) ** 0.5

    def slopes(self, outputs: Tensor, blur: float) -> Tensor:
        """(blocks, K, m), for which a fit's effects are the deviations."""
        some = outputs[:, self.rows]
        each = torch.stack([expand(self.metric, some, on, blur).slopes for on in self.targets])
        slopes = outputs.new_zeros(len(each), *outputs.shape)
        slopes[..., self.rows] = (each - each.mean(0)).mul_(self.scale).to(outputs)
        return slopes

    def __call__(self, fit: Fit) -> Tensor:
        """(blocks, n) deviations."""
        return fit.on_sums(self.slopes(fit.outputs, fit.blur(self.metric)))
