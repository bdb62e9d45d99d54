"""Effects in a network whose learning rate is 0: no row can move it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from dataworth.arrays import Array, Floats
from dataworth.data.dataset import Rows
from dataworth.games import Subsets
from dataworth.training.effects.base import Fit, Reader
from dataworth.training.metrics import Metric

if TYPE_CHECKING:
    from dataworth.training.networks.base import NetworkTrainer


@dataclass
class FrozenFit(Fit):
    outputs: Tensor
    n: int

    def on_sum(self, slopes: Tensor) -> Tensor:
        return slopes.new_zeros(self.n)

    def on_each(self, slopes: Tensor) -> Tensor:
        return slopes.new_zeros(slopes.shape[1], self.n)


@dataclass
class FrozenReader(Reader):
    trainer: "NetworkTrainer"
    scored: Rows

    def fits(self, subsets: Subsets) -> Iterator[Fit]:
        outputs = self.trainer.initial_outputs(self.scored.X)[0]
        return (FrozenFit(outputs, len(self.trainer.pool)) for _ in subsets)

    def cost(self, sizes: Array, metric: Metric) -> Floats:
        return np.zeros(np.shape(sizes))
