"""The `trainer=` choices: which subset trainer a learner gets. Only that one is imported."""

from typing import Any

import torch

from dataworth.data.dataset import Rows
from dataworth.data.matrices import as_array, is_sparse, is_thin, width
from dataworth.errors import InputError
from dataworth.learners.estimators import Estimator
from dataworth.learners.knn import Knn
from dataworth.learners.linear import LinearModel
from dataworth.learners.network import Network, Shape
from dataworth.learners.own import Own, trains_itself
from dataworth.training.contract import SubsetTrainer

FEW_ROWS_WORK = 1e9  # multiplications in a Gram matrix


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
    """Features that are nearly all zeros are solved as sparse, unless their rows are so few that
    the span of those is quick to find: there, any regularisation converges fast."""
    X, few = pool.X, len(pool) ** 2 * width(pool.X) <= FEW_ROWS_WORK and len(pool) <= width(pool.X)
    if not few and (is_sparse(X) or (device.type == "cpu" and is_thin(X))):
        from dataworth.training.convex.sparse import SparseTrainer

        return SparseTrainer(weight, pool, classes, torch.device("cpu"))
    from dataworth.training.convex.trainer import ConvexTrainer

    return ConvexTrainer(weight, Rows(as_array(X), pool.y), classes, device)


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
