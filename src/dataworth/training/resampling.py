"""A learner's game that also scores each model on blocks of the validation rows."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Array, Floats, Ints
from dataworth.costs import Scoring
from dataworth.data.blocks import BLOCKS, validation_blocks
from dataworth.training.contract import Predictor
from dataworth.training.metrics import Targets
from dataworth.training.retraining import Retraining

MIN_CLASS_ROWS, MIN_NUMBERS = 10, 100  # in a block, for a metric that is no mean over rows


class Resampling(Retraining):
    """Gives each subset its utility, and then a deviation for each block.

    The squares of the deviations add up to the utility's variance over samples of validation rows.
    That also holds for any weighted sum of subsets' lines, such as a value.
    """

    plain: Retraining
    shape = (1 + BLOCKS,)

    def __init__(self, plain: Retraining) -> None:
        vars(self).update(plain.__getstate__(), plain=plain)

    @cached_property
    def predictors(self) -> list[Predictor]:
        return self.plain.predictors

    @cached_property
    def blocks(self) -> Ints:
        """Fewer for a user's metric, where each call costs more than most fits."""
        return validation_blocks(self.scored, BLOCKS // 2 if self.metric.seconds else BLOCKS)

    @cached_property
    def jackknife(self) -> bool:
        """Whether blocks are too small to be scored alone, so that each is left out in turn."""
        metric, blocks = self.metric, self.blocks
        if not (metric.class_balanced or metric.needs_variety or metric.seconds):
            return False
        if not self.classes:
            return bool(np.bincount(blocks).min() < MIN_NUMBERS)
        counts = np.zeros((blocks.max() + 1, self.classes))
        np.add.at(counts, (blocks, self.scored.y), 1)
        return bool(counts[:, counts.any(0)].min() < MIN_CLASS_ROWS)

    @cached_property
    def parts(self) -> list[tuple[Tensor, Targets]]:
        """The rows of each scoring. All stand in for a part on which the metric is undefined."""
        parts, y = [], self.scored.y
        must_vary = self.metric.needs_variety or self.metric.seconds
        for block in range(self.blocks.max() + 1):
            rows = np.flatnonzero((self.blocks == block) != self.jackknife)
            if not len(rows) or (must_vary and not np.ptp(y[rows])):
                rows = np.arange(len(y))
            parts.append((torch.as_tensor(rows, device=self.trainer.device), self.targets[rows]))
        return parts

    def cost(self, sizes: Array) -> Floats:
        """Only of the blocks: the fits cost what they do in the plain game."""
        outputs = self.trainer.width * sum(len(rows) for rows, _ in self.parts)
        each = (Scoring.block + self.metric.sorts * Scoring.sort) * outputs
        each += len(self.parts) * self.metric.seconds
        return np.full(np.shape(sizes), len(self.trainers) * each)

    def score(self, outputs: Tensor) -> Tensor:
        scores = [self.metric.score(outputs.index_select(2, rows), on) for rows, on in self.parts]
        table, count = torch.stack(scores, 1).double(), len(scores)
        factor = (count - 1) / count if self.jackknife else 1 / (count * max(count - 1, 1))
        deviations = (table - table.mean(1, keepdim=True)) * factor**0.5
        whole = super().score(outputs)[:, None]  # last, as a metric may work in place
        return torch.nn.functional.pad(torch.cat([whole, deviations], 1), (0, BLOCKS - count))
