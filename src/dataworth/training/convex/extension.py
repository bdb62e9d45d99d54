"""Fits of one base set plus one more row each, as greedy and distributional Shapley ask for.

The base's solution is the start and its Hessian the preconditioner. A model lives in the span of
the base's rows and one axis of its own, so a step is a small product that all models share.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from dataworth.games import Subsets
from dataworth.training.convex.basis import weighted_axes
from dataworth.training.convex.conjugate import conjugate_gradients
from dataworth.training.convex.dense import DensePool
from dataworth.training.convex.forms import Primal, centred


@dataclass(frozen=True)
class Extended(Primal):
    """`X` holds the base's rows. Each model's last row is its `own`."""

    own: Tensor  # (B, 1, p)

    def margins(self, theta: Tensor) -> Tensor:
        return torch.cat([theta @ self.X.T, (theta * self.own).sum(2, keepdim=True)], 2)

    def first_margins(self) -> Tensor:
        return self.margins(self.start)

    def loss_gradient(self, G: Tensor) -> Tensor:
        shared = (G.flatten(0, 1)[:, :-1] @ self.X).unflatten(0, G.shape[:2])
        return shared.addcmul_(G[..., -1:], self.own)


class Extension:
    """Coordinates: q axes that span the base, the model's own axis, and a free intercept if any."""

    def __init__(self, pool: DensePool, subsets: Subsets) -> None:
        self.pool, r = pool, pool.r - (pool.penalty is not None)
        base = Subsets.from_table(subsets.rows[None, : subsets.shared], pool.n)
        alone = pool.gathered(base)
        solved, _ = conjugate_gradients(
            alone, pool.loss, 3 * pool.tolerance(base), 40, bounded=True
        )
        X = alone.X[0]
        self.rows = torch.as_tensor(subsets.rows[subsets.starts[1:] - 1], device=pool.device)
        new = pool.X.index_select(0, self.rows)
        self.axes = torch.linalg.qr(X[:, :r].T).Q  # (r, q)
        self.along = new[:, :r] @ self.axes
        self.across = (new[:, :r] - self.along @ self.axes.T).norm(dim=1, keepdim=True)
        # Anything shorter is rounding: the row lies in the span.
        self.across *= self.across > 1e-4 * new.norm(dim=1, keepdim=True)

        def placed(t: Tensor) -> Tensor:
            return torch.cat([t[..., :r] @ self.axes, torch.zeros_like(t[..., :1]), t[..., r:]], -1)

        shared, own = placed(X), torch.cat([self.along, self.across, new[:, r:]], 1)[:, None]
        D = pool.loss.variance(pool.loss.mean(alone.without_lacking(alone.margins(solved))))[0]
        spread, rotation = (t.to(X) for t in weighted_axes(shared, D * pool.weight))
        W, WY, held = pool.targets(*pool.padded(subsets))
        start = placed(solved).expand(len(subsets), -1, -1)
        self.form = Extended(
            W=W,
            WY=WY,
            held=held,
            start=start.contiguous() if held is None else centred(start, held),
            X=shared,
            penalty=None
            if pool.penalty is None
            else torch.cat([X.new_ones(own.shape[2] - 1), X.new_zeros(1)]),
            scale=(1 / (1 + spread)).expand_as(start),
            rotation=rotation[None],
            own=own,
        )

    def weights(self, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each model as (B, K, 1) times its own row, plus (B, K, q') on the (r, q') axes."""
        q, free = self.axes.shape[1], self.pool.penalty is not None
        alpha = theta[..., q : q + 1] * torch.where(self.across > 0, 1 / self.across, 0)[:, None]
        on_span = torch.addcmul(theta[..., :q], alpha, self.along[:, None], value=-1)
        if not free:
            return alpha, on_span, self.axes
        # The own row carries the intercept's feature too, which must not count twice.
        axes = torch.block_diag(self.axes, self.axes.new_ones(1, 1))
        return alpha, torch.cat([on_span, theta[..., -1:] - alpha * self.pool.intercept], 2), axes
