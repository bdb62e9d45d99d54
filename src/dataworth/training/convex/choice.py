"""Which of the two convex trainers a pool gets."""

from dataclasses import replace

import torch

from dataworth.data.dataset import Rows
from dataworth.data.matrices import as_array, is_sparse, is_thin, width
from dataworth.training.convex.trainer import ConvexTrainer

MAX_GRAM_WORK = 1e9  # multiplications, up to which a pool has few rows


def convex_trainer(weight: float, pool: Rows, classes: int, device: torch.device) -> ConvexTrainer:
    """Features that are nearly all zeros are solved as sparse, unless their rows are so few that
    the span of those is quick to find: there, any regularisation converges fast."""
    X, n = pool.X, len(pool)
    few = n**2 * width(X) <= MAX_GRAM_WORK and n <= width(X)
    if not few and (is_sparse(X) or (device.type == "cpu" and is_thin(X))):
        from dataworth.training.convex.sparse import SparseTrainer

        return SparseTrainer(weight, pool, classes, torch.device("cpu"))
    return ConvexTrainer(weight, replace(pool, X=as_array(X)), classes, device)
