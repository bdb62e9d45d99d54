"""Fits of one base set plus one more row each, as greedy and distributional Shapley ask for.

The base's solution is the start and its Hessian the preconditioner. A model lives in the span of
the base's rows and one axis of its own, so a step is a small product that all models share.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from dataworth.arrays import Ints
from dataworth.games import Subsets
from dataworth.training.convex.conjugate import conjugate_gradients
from dataworth.training.convex.dense import DensePool
from dataworth.training.convex.forms import Primal, centred


@dataclass(frozen=True)
class Extended(Primal):
    """`X` holds the base's rows, and each model's last row is its `new_axis`.

    `scale` is the (1, K, p, p) inverse of each output's Hessian.
    """

    added_row: Tensor  # (B, 1, p)

    def margins(self, theta: Tensor) -> Tensor:
        return torch.cat([theta @ self.X.T, (theta * self.added_row).sum(2, keepdim=True)], 2)

    def first_margins(self) -> Tensor:
        return self.margins(self.start)

    def loss_gradient(self, G: Tensor) -> Tensor:
        shared = (G.flatten(0, 1)[:, :-1] @ self.X).unflatten(0, G.shape[:2])
        return shared.addcmul_(G[..., -1:], self.added_row)

    def preconditioned(self, g: Tensor) -> Tensor:
        return (g.transpose(0, 1) @ self.scale[0]).transpose(0, 1).contiguous()


class Base:
    """Coordinates: q axes that span the base, a model's own axis, and a free intercept if any."""

    def __init__(self, pool: DensePool, rows: Ints) -> None:
        self.pool, self.rows, self.r = pool, rows, pool.r - (pool.penalty is not None)
        base = Subsets.from_table(rows[None], pool.n)
        alone = pool.gathered(base)
        solved, _ = conjugate_gradients(
            alone, pool.loss, 3 * pool.tolerance(base), 40, bounded=True
        )
        self.axes = torch.linalg.qr(alone.X[0, :, : self.r].T).Q  # (r, q)
        self.X, self.start = self._placed(alone.X[0]), self._placed(solved)
        D = pool.loss.variance(pool.loss.mean(alone.without_lacking(alone.margins(solved))))[0]
        D = pool.weighed(D * pool.weight, torch.as_tensor(rows, device=pool.device))
        hessians = torch.stack([(self.X.T * weights) @ self.X for weights in D])
        # The floor rises with rounding, which could otherwise make a singular Hessian indefinite.
        hessians.diagonal(dim1=1, dim2=2).mul_(1 + 1e-5).add_(1)
        factors, _ = torch.linalg.cholesky_ex(hessians.double())
        self.inverse = torch.cholesky_inverse(factors).to(self.X)[None]

    def _placed(self, t: Tensor) -> Tensor:
        new_axis = torch.zeros_like(t[..., :1])
        return torch.cat([t[..., : self.r] @ self.axes, new_axis, t[..., self.r :]], -1)


class Extension:
    def __init__(self, base: Base, subsets: Subsets) -> None:
        pool, axes = base.pool, base.axes
        self.pool, self.axes = pool, axes
        self.rows = torch.as_tensor(subsets.rows[subsets.starts[1:] - 1], device=pool.device)
        new, r = pool.X.index_select(0, self.rows), base.r
        self.along = new[:, :r] @ axes
        self.across = (new[:, :r] - self.along @ axes.T).norm(dim=1, keepdim=True)
        # Anything shorter is rounding: the row lies in the span.
        self.across *= self.across > 1e-4 * new.norm(dim=1, keepdim=True)
        added_row = torch.cat([self.along, self.across, new[:, r:]], 1)[:, None]
        W, WY, has_class = pool.targets(*pool.padded(subsets))
        start = base.start.expand(len(subsets), -1, -1)
        start = start.contiguous() if has_class is None else centred(start, has_class)
        free = pool.penalty is not None
        penalty = (
            torch.cat([added_row.new_ones(added_row.shape[2] - 1), added_row.new_zeros(1)])
            if free
            else None
        )
        self.form = Extended(
            W, WY, has_class, start, base.X, penalty, base.inverse, None, added_row
        )

    def weights(self, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each model as (B, K, 1) times its own row, plus (B, K, q') on the (r, q') axes."""
        q, free = self.axes.shape[1], self.pool.penalty is not None
        alpha = theta[..., q : q + 1] * torch.where(self.across > 0, 1 / self.across, 0)[:, None]
        on_span = torch.addcmul(theta[..., :q], alpha, self.along[:, None], value=-1)
        if not free:
            return alpha, on_span, self.axes
        # The added row carries the intercept's feature too, which must not count twice.
        axes = torch.block_diag(self.axes, self.axes.new_ones(1, 1))
        return alpha, torch.cat([on_span, theta[..., -1:] - alpha * self.pool.intercept], 2), axes
