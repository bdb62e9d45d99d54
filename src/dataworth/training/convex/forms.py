"""A chunk of fits, written over coefficients (primal) or over the subsets' own rows (kernel).

Shapes: B models, K outputs, s rows, r coefficients. Every tensor with three axes has one slice
for each model, and the others are shared.
"""

from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, Self

import torch
from torch import Tensor

from dataworth.training.convex.losses import dot

LACKING_MARGIN = -1e4  # the margin of a class that a subset lacks


@dataclass(frozen=True)
class Form:
    W: Tensor  # (B, 1, s) weight of each row's loss; 0 for rows outside the subset
    WY: Tensor  # (B, K, s) weighted targets
    has_class: Tensor | None  # (B, K, 1) ones for the classes in the subset, where K > 1
    start: Tensor  # (B, K, parameters)

    @property
    def shrink_at(self) -> float:
        """The share of models still running at which copying them out repays its cost."""
        return 0.6

    def first_margins(self) -> Tensor:
        """The margins of `start`."""
        raise NotImplementedError

    def descent(self, theta: Tensor, G: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From the losses' gradient G: the full gradient, it preconditioned, and its margins."""
        raise NotImplementedError

    def penalty_curvature(self, d: Tensor, Q: Tensor) -> Tensor:
        """The penalty's second derivative along d, whose margins are Q."""
        raise NotImplementedError

    def without_lacking(self, M: Tensor) -> Tensor:
        return M if self.has_class is None else M + LACKING_MARGIN * (1 - self.has_class)

    def take(self, models: Tensor) -> Self:
        tensors = {field.name: getattr(self, field.name) for field in fields(self)}
        per_model = {name: t for name, t in tensors.items() if t is not None and t.ndim == 3}
        return replace(self, **{name: t.index_select(0, models) for name, t in per_model.items()})


@dataclass(frozen=True)
class Primal(Form):
    X: Any  # (n, r), the whole pool with W as masks; or (B, s, r), each subset's own rows
    penalty: Tensor | None  # (r,) 0 for a free intercept, else 1; None if all are penalised
    scale: Tensor  # (B, K, r) inverse curvature of an average subset of this size
    rotation: Tensor | None  # (1, K, q, q) each class's basis for the last q axes of `scale`

    @property
    def shrink_at(self) -> float:
        return 0.7 if self.X.ndim == 3 else 1 - 0.3 * 100 / (100 + self.X.shape[1])

    def margins(self, theta: Tensor) -> Tensor:
        return theta @ self.X.mT

    def first_margins(self) -> Tensor:
        if self.X.ndim == 2 and (self.start == self.start[:1]).all():
            return self.margins(self.start[:1]).repeat(len(self.start), 1, 1)
        return self.margins(self.start)

    def loss_gradient(self, G: Tensor) -> Tensor:
        return G @ self.X

    def preconditioned(self, g: Tensor) -> Tensor:
        z = g * self.scale
        if self.rotation is not None:
            q, axes = self.rotation.shape[2], self.rotation[0]
            turned = g[..., -q:].transpose(0, 1) @ axes
            turned.mul_(self.scale[..., -q:].transpose(0, 1))
            z[..., -q:] = (turned @ axes.mT).transpose(0, 1)
        return z

    def descent(self, theta: Tensor, G: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        g = self.loss_gradient(G).add_(theta if self.penalty is None else theta * self.penalty)
        z = self.preconditioned(g)
        if self.has_class is not None:
            z = centred(z, self.has_class)
        return g, z, self.margins(z)

    def penalty_curvature(self, d: Tensor, Q: Tensor) -> Tensor:
        return dot(d, d if self.penalty is None else d * self.penalty)


@dataclass(frozen=True)
class Kernel(Form):
    """Parameters are (alpha, b), and a step costs s^2 in place of s r.

    Most coefficients are X' alpha. The q stiffest, and a free intercept, stay explicit as b,
    because only explicit ones can be preconditioned.
    """

    gram: Tensor  # (B, s, s) over the features that alpha stands for
    explicit: Tensor  # (B, q, s) the other features
    penalty: Tensor  # (q,)
    scale: Tensor  # (B, 1, q)

    def first_margins(self) -> Tensor:
        return torch.zeros_like(self.WY)

    def descent(self, theta: Tensor, G: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        s = G.shape[2]
        z_alpha = theta[..., :s] + G  # stands for the plain gradient of X' alpha
        g_alpha = times(z_alpha, self.gram)
        g_b = self._against_explicit(G).addcmul_(theta[..., s:], self.penalty)
        z_b = g_b * self.scale
        Qz = times(z_b, self.explicit).add_(g_alpha)
        return torch.cat([g_alpha, g_b], 2), torch.cat([z_alpha, z_b], 2), Qz

    def penalty_curvature(self, d: Tensor, Q: Tensor) -> Tensor:
        s = Q.shape[2]
        d_b = d[..., s:].contiguous()
        return dot(d[..., :s], Q - times(d_b, self.explicit)) + dot(d_b, d_b * self.penalty)

    def weights(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Each model as alpha on whole rows, and what the explicit axes need on top of that."""
        alpha, b = theta[..., : self.W.shape[2]], theta[..., self.W.shape[2] :]
        return alpha, b - self._against_explicit(alpha)

    def _against_explicit(self, G: Tensor) -> Tensor:
        if G.shape[1] > 1:
            return G @ self.explicit.mT
        return (self.explicit * G).sum(2)[:, None]


def times(v: Tensor, A: Tensor) -> Tensor:
    """v @ A. For one short vector a model, a bag of embeddings beats the CPU's `bmm` tenfold."""
    count, rows, columns = A.shape
    if v.shape[1] > 1 or rows > 48 or not A.is_cpu:
        return v @ A
    return weighted_sum(A.view(-1, columns), _counting(count * rows).view(count, rows), v)


@lru_cache(maxsize=32)
def _counting(length: int) -> Tensor:
    return torch.arange(length)


def weighted_sum(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """(B, K, columns) sums of the table's `rows` (B, s) under `weights` (B, K, s)."""
    count, outputs, s = weights.shape
    bags = rows if outputs == 1 else rows.repeat_interleave(outputs, 0)
    starts = torch.arange(0, bags.numel(), s, device=table.device)
    sums = torch.embedding_bag(table, bags.view(-1), starts, False, 0, False, weights.reshape(-1))
    return sums[0].view(count, outputs, -1)


def centred(theta: Tensor, has_class: Tensor) -> Tensor:
    """Drop what a subset's classes share, which a softmax ignores, and those that it lacks."""
    theta = theta * has_class
    return theta.addcmul_(
        theta.sum(1, keepdim=True), has_class / has_class.sum(1, keepdim=True), value=-1
    )
