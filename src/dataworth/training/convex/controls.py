"""Guesses at each row's effect on a linear model's score, from the pool's average model."""

import torch
from torch.nn.functional import one_hot

from dataworth.arrays import Floats
from dataworth.data.dataset import Rows
from dataworth.training.convex.pool import Pool

MAX_SCORED_ROWS = 2500
SHARES = (0.03, 0.5)  # of the pool: a small subset's Hessian, and a large one's


def control_features(pool: Pool, rows: Rows) -> Floats:
    """(n, F) for the scored `rows`: influence functions, and the size of each pool row's miss.

    The Hessian is taken as diagonal, which it is in the pool's basis unless there are many classes.
    """
    rows = rows[:: 1 + len(rows) // MAX_SCORED_ROWS]
    scored, y = pool.scored(rows.X), torch.tensor(rows.y, device=pool.device)
    P, misses = pool.loss.mean(pool.anchors[:1] @ scored)[0], pool.residuals.norm(dim=0)
    if pool.classes:
        errors = one_hot(y, pool.classes).T[-len(P) :] - P
        # The slope of the right class's probability: only rows near a boundary change an accuracy.
        pulls = [errors, errors * (1 - errors.abs().amax(0))]
    else:
        pulls = [((y - pool.shift) / pool.unit).to(P) - P]
    if rows.weights is not None:
        pulls = [pull * pull.new_tensor(rows.weights) for pull in pulls]
    columns, squares = [misses], pool.X.mT.square()
    for share in SHARES:
        inverse = 1 / (1 + share * pool.weight * pool.diagonal)
        leverage = pool.weight * (inverse @ squares)
        # A row that is absent misses by more, and one that is present moves the model less.
        moves = pool.weighed(pool.residuals) / (1 + leverage * pool.weighed(pool.curvature))
        for pull in pulls:
            columns.append((moves * ((pull @ scored.mT * inverse) @ pool.X.mT)).sum(0))
    columns.append(moves.square().sum(0) * leverage)
    return torch.stack(columns, 1).double().nan_to_num(0, 0, 0).cpu().numpy()
