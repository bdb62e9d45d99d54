"""What a torch learner states: its model, its loss and its optimiser.

A learner's options are checked before torch is needed, so only its methods import torch.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from dataworth.data.dataset import Rows, Task
from dataworth.settings import Count, Fraction, NonNegative, Positive

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

_GLOBAL_GENERATOR_LOCK = threading.RLock()


@dataclass(frozen=True)
class Shape:
    """What a model is built for. The moments are the pool's, so all subsets share them."""

    features: tuple[int, ...]
    classes: int  # 0 for regression
    feature_moments: tuple[float, float]  # mean and standard deviation
    target_moments: tuple[float, float]

    @classmethod
    def of(cls, pool: Rows, classes: int) -> Shape:
        X = pool.X[:: 1 + len(pool) // 10_000]
        targets = (0.0, 1.0) if classes else (float(pool.y.mean()), float(pool.y.std()) or 1.0)
        return cls(pool.X.shape[1:], classes, (float(X.mean()), float(X.std()) or 1.0), targets)

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


@dataclass(frozen=True, kw_only=True)
class Network(ABC):
    optimizer: Literal["adamw", "sgd"]
    lr: Positive
    weight_decay: NonNegative
    momentum: Fraction
    epochs: Count
    batch_size: Count
    task: ClassVar[Task | None] = None

    @property
    def takes_sparse(self) -> bool:
        return False

    @abstractmethod
    def model(self, shape: Shape) -> nn.Module:
        """Maps (rows, *features) to (rows, outputs)."""

    def initial(self, shape: Shape, seed: int) -> nn.Module:
        from dataworth.learners.dropout import with_seeded_dropout

        with seeded(seed):
            return with_seeded_dropout(self.model(shape), seed, self.batch_size)

    def losses(self, outputs: Tensor, y: Tensor, shape: Shape) -> Tensor:
        """(..., rows) losses of (..., rows, K) outputs."""
        from torch.nn.functional import binary_cross_entropy_with_logits

        if not shape.classes:
            return ((outputs[..., 0] - y) / shape.target_moments[1]).square()
        if outputs.shape[-1] == 1:
            return binary_cross_entropy_with_logits(
                outputs[..., 0], y.to(outputs), reduction="none"
            )
        return -outputs.log_softmax(-1).gather(-1, y[..., None])[..., 0]

    def penalty(
        self, parameters: Mapping[str, Tensor], held: Tensor, shape: Shape
    ) -> Tensor | None:
        """What is added to the sum of a subset's losses. `held` marks the classes that it has."""
        return None

    def optimiser(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """Both act on each number alone, so one optimiser can serve a stack of models."""
        import torch

        if self.optimizer == "sgd":
            return torch.optim.SGD(
                parameters, self.lr, self.momentum, weight_decay=self.weight_decay
            )
        return torch.optim.AdamW(parameters, self.lr, weight_decay=self.weight_decay, fused=True)

    def objective(
        self,
        outputs: Tensor,
        y: Tensor,
        share: Tensor,
        held: Tensor,
        size: Tensor,
        parameters: Mapping[str, Tensor],
        shape: Shape,
    ) -> Tensor:
        """The loss of one minibatch, for one model or (with a leading axis) a stack of them.

        `share` is 1 / rows for each real row and 0 for padding. A class that the subset lacks is
        left out of the softmax.
        """
        if shape.classes > 2:
            outputs = outputs.masked_fill(~held[..., None, :], -1e30)
        loss = (self.losses(outputs, y, shape) * share).sum(-1)
        penalty = self.penalty(parameters, held, shape)
        return loss if penalty is None else loss + penalty / size


def as_outputs(outputs: Tensor) -> Tensor:
    """Any model's result as (rows, K), where two classes have one logit."""
    outputs = outputs.reshape(len(outputs), -1)
    return outputs[:, 1:] - outputs[:, :1] if outputs.shape[1] == 2 else outputs


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's global generators for a while, and leave the caller's state as it was.

    Threads, such as a Dask worker's, share those generators, so they take turns here.
    """
    import torch

    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with _GLOBAL_GENERATOR_LOCK, torch.random.fork_rng(gpus):
        torch.manual_seed(seed)
        yield
