"""What every learner states. A learner is a frozen dataclass whose fields are its options."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from dataworth.data.dataset import Dataset, Rows, Task
from dataworth.data.torch_data import in_memory

if TYPE_CHECKING:
    import torch

    from dataworth.training.contract import SubsetTrainer

Trainer = TypeVar("Trainer", bound="SubsetTrainer")


@dataclass(frozen=True)
class TrainerSetup:
    pool: Rows
    classes: int  # 0 for regression
    device: torch.device
    seed: int
    kind: str = "auto"  # the `trainer=` setting
    stated_cost: tuple[int, float] | None = None  # see `SubsetTrainer`
    options: Mapping[str, Any] = field(default_factory=dict)  # of Lightning's `Trainer`
    monitored: Rows | None = None  # the validation rows that a scheduler or a callback may watch

    def priced(self, trainer: Trainer) -> Trainer:
        trainer.stated_cost = self.stated_cost
        return trainer


class Learner(ABC):
    trainers: ClassVar[tuple[str, ...]] = ("auto",)  # the `trainer=` settings that it takes
    uses_device: ClassVar[bool] = True  # otherwise it runs on the CPU

    @abstractmethod
    def trainer(self, setup: TrainerSetup) -> SubsetTrainer:
        """What fits it to subsets of the pool. Only this imports the trainer, which is slow."""

    @property
    def task(self) -> Task | None:
        """The only task that it can do, if it cannot do both."""
        return None

    @property
    def smooth_metric(self) -> str | None:
        """The metric that a search climbs in place of one that moves in steps."""
        return "log_loss"

    @property
    def has_checkpoint(self) -> bool:
        """Whether it comes with trained weights, which can be read with no training."""
        return False

    def takes_sparse(self, rows: Rows) -> bool:
        """Whether it can be fitted to these sparse rows as they are."""
        return False

    def takes_weights(self, data: Dataset) -> bool:
        """Whether its trainer heeds the pool's sample weights."""
        return False

    def for_data(self, data: Dataset) -> tuple[Learner, Dataset]:
        """It with what the data settles, and the data in a form that it can be fitted to."""
        return self, in_memory(data, "This learner")

    def has_own_features(self, data: Dataset) -> bool:
        """Whether a stand-in should read its last hidden layer in place of these rows."""
        return False

    def for_task(self, task: Task) -> tuple[Learner, str | None]:
        """The learner for `task`, and its name if that is another."""
        return self, None
