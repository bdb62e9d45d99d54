"""What a game asks of a subset trainer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import Rows
from dataworth.games import Subsets
from dataworth.training.threads import side_by_side

# Trains a chunk of subsets and yields their outputs in order, in tiles of shape (b, K, m).
Predictor = Callable[[Subsets], Iterator[Tensor]]


class SubsetTrainer(ABC):
    """Trains one learner on subsets of one pool. It never sees an empty or one-class subset."""

    def __init__(self, pool: Rows, classes: int, device: torch.device) -> None:
        self.pool, self.classes, self.device = pool, classes, device
        self.width = classes if classes > 2 else 1  # K, the outputs for each row

    @abstractmethod
    def predictor(self, X: Array) -> Predictor:
        """Prepare the rows `X` once, for every model that will be scored on them."""

    @abstractmethod
    def cost(self, sizes: Array, scored: int) -> Floats:
        """Modelled core-seconds to fit a subset of each size and predict `scored` rows."""

    @abstractmethod
    def chunks(self, sizes: Ints) -> list[Ints]:
        """Which subsets to train together, by position."""

    def run(self, work: Callable[[Ints], Floats], chunks: Sequence[Ints]) -> list[Floats]:
        if self.device.type == "cpu":
            return side_by_side(work, chunks)
        return [work(chunk) for chunk in chunks]


def chunk_by_size(
    sizes: Ints, cells: Callable[[Ints], Array], capacity: float, overhead: float
) -> list[Ints]:
    """Group subsets of like size, the largest first.

    A model padded to size s takes `cells(s)`. A chunk ends when it holds `capacity` cells, or
    when its padding has wasted as many as the `overhead` of starting another.
    """
    order = np.argsort(-sizes, kind="stable")
    need = np.asarray(cells(sizes[order]), np.float64)
    chunks, start = [], 0
    while start < len(order):
        window = need[start : start + max(1, int(capacity / need[start]))]
        count = np.searchsorted(np.cumsum(window[0] - window), overhead, side="right")
        chunks.append(order[start : start + count])
        start += int(count)
    return chunks
