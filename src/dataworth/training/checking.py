"""A learner's game for checks: one fit is scored on test rows, and on validation rows too."""

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Array, Floats
from dataworth.data.blocks import BLOCKS
from dataworth.data.dataset import Rows
from dataworth.training.contract import SubsetTrainer
from dataworth.training.metrics import Metric
from dataworth.training.resampling import Resampling
from dataworth.training.retraining import Retraining


class Checking(Retraining):
    """Gives what `Resampling` does on `test`, and then the utility on `valid`, or NaN."""

    shape = (2 + BLOCKS,)

    def __init__(
        self, trainer: SubsetTrainer, test: Rows, valid: Rows | None, metric: Metric
    ) -> None:
        self.test = Resampling(Retraining(trainer, test, metric))
        self.valid = None if valid is None else Retraining(trainer, valid, metric)
        rows = self.test.scored
        super().__init__(trainer, rows.joined(self.valid.scored) if self.valid else rows, metric)

    def cost(self, sizes: Array) -> Floats:
        return super().cost(sizes) + self.test.cost(sizes)

    def score(self, outputs: Tensor) -> Tensor:
        m = len(self.test.scored)
        table = self.test.score(outputs[..., :m].contiguous())  # (B, 1 + BLOCKS)
        last = torch.full_like(table[:, 0], np.nan)
        if self.valid:
            last = self.valid.score(outputs[..., m:].contiguous())
        return torch.cat([table, last[:, None]], 1)
