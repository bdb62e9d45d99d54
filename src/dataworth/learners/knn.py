"""Nearest neighbours."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dataworth.data.dataset import Rows
from dataworth.learners.base import Learner, TrainerSetup
from dataworth.settings import Count

if TYPE_CHECKING:
    from dataworth.training.contract import SubsetTrainer


@dataclass(frozen=True)
class Knn(Learner):
    """An equal vote among the nearest rows by Euclidean distance, or among all if there are fewer.

    Of rows equally far the earlier wins, and of classes with equal votes the first.
    """

    neighbors: Count
    smooth_metric = "brier"  # votes are often 0 or 1, where the log-loss has no useful slope

    def takes_sparse(self, rows: Rows) -> bool:
        return True

    def trainer(self, setup: TrainerSetup) -> "SubsetTrainer":
        from dataworth.training.neighbours import NeighbourTrainer

        return NeighbourTrainer(self.neighbors, setup.pool, setup.classes, setup.device)
