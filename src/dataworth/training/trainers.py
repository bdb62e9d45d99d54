"""The `trainer=` choices: which subset trainer a learner gets. Only that one is imported."""

from typing import Any

import torch

from dataworth.data.dataset import Rows
from dataworth.data.matrices import is_sparse, is_thin
from dataworth.errors import InputError
from dataworth.learners.estimators import Estimator
from dataworth.learners.knn import Knn
from dataworth.learners.linear import LinearModel
from dataworth.learners.network import Network, Shape
from dataworth.learners.own import Own, trains_itself
from dataworth.training.contract import SubsetTrainer


def auto(learner: Any, pool: Rows, classes: int, device: torch.device, seed: int) -> SubsetTrainer:
    """The fastest that fits the learner."""
    if isinstance(learner, Knn):
        from dataworth.training.neighbours import NeighbourTrainer

        return NeighbourTrainer(learner, pool, classes, device)
    if isinstance(learner, Estimator):
        from dataworth.training.estimators import EstimatorTrainer

        return EstimatorTrainer(learner, pool, classes, seed)
    choice = lightning if _trains_itself(learner, pool, classes) else vmap
    return choice(learner, pool, classes, device, seed)


def vmap(learner: Any, pool: Rows, classes: int, device: torch.device, seed: int) -> SubsetTrainer:
    """Many subsets at once."""
    _require_torch(learner, "vmap")
    if _trains_itself(learner, pool, classes):
        raise InputError(
            "trainer=vmap would replace the module's own training step and optimiser: use "
            "trainer=lightning, or give its plain nn.Module as the learner."
        )
    if isinstance(learner, LinearModel) and learner.optimizer == "exact":
        return convex(learner.weight, pool, classes, device)
    from dataworth.training.networks.stacked import StackedTrainer

    return StackedTrainer(learner, pool, classes, device, seed)


def convex(weight: float, pool: Rows, classes: int, device: torch.device) -> SubsetTrainer:
    """On a CPU, an array that is nearly all zeros is solved as a sparse matrix too."""
    if is_sparse(pool.X) or (device.type == "cpu" and is_thin(pool.X)):
        from dataworth.training.convex.sparse import SparseTrainer

        return SparseTrainer(weight, pool, classes, torch.device("cpu"))
    from dataworth.training.convex.trainer import ConvexTrainer

    return ConvexTrainer(weight, pool, classes, device)


def lightning(
    learner: Any, pool: Rows, classes: int, device: torch.device, seed: int
) -> SubsetTrainer:
    """One subset at a time, each with a Lightning `Trainer`."""
    _require_torch(learner, "lightning")
    from dataworth.training.networks.lightning import LightningTrainer

    return LightningTrainer(learner, pool, classes, device, seed)


def _trains_itself(learner: Any, pool: Rows, classes: int) -> bool:
    return isinstance(learner, Own) and trains_itself(learner.initial(Shape.of(pool, classes), 0))


def _require_torch(learner: Any, name: str) -> None:
    if not isinstance(learner, Network):
        raise InputError(f"trainer={name} is for torch learners: use trainer=auto.")
