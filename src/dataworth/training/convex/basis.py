"""Coordinates in which a pool's fits are cheap: few of them, and with a near-diagonal Hessian.

Only rotations and, with a free intercept, a shift are used. They leave the objective unchanged.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

SAMPLE = 8192  # rows that are enough to shape a preconditioner


@dataclass(frozen=True)
class Basis:
    """Maps d raw features to r coordinates. A free intercept is the last coordinate."""

    rotation: Tensor  # (d, r), or (d + 1, r) where the intercept is a penalised feature
    centre: Tensor | None  # (d,) where the intercept is free
    unit: float  # the value of a free intercept's feature, which changes no fit

    def __call__(self, X: Tensor) -> Tensor:
        if self.centre is None:
            return torch.addmm(self.rotation[-1], X, self.rotation[:-1])
        return torch.cat([(X - self.centre) @ self.rotation, X.new_full((len(X), 1), self.unit)], 1)

    def raw(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """The weights and intercepts, on raw features, of coefficients (..., r)."""
        if self.centre is None:
            w = theta @ self.rotation.T
            return w[..., :-1], w[..., -1]
        w = theta[..., :-1] @ self.rotation.T
        return w, theta[..., -1] * self.unit - w @ self.centre

    def turned(self, rotation: Tensor) -> "Basis":
        return Basis(self.rotation @ rotation, self.centre, self.unit)


def span_of(X: Tensor, free_intercept: bool, stiff: bool, unit: float) -> Basis:
    """The principal axes of the (n, d) float64 pool, without those on which it is zero."""
    centre = X.mean(0) if free_intercept else None
    n, d = len(X), X.shape[1] + (not free_intercept)
    rows = X if n <= d else X[:: 1 + n // SAMPLE]
    A = torch.cat([rows, X.new_ones(len(rows), 1)], 1) if centre is None else rows - centre
    if n <= d:
        span, triangle = torch.linalg.qr(A.T)
        A = triangle.T
    else:
        used = A.any(0) | (len(rows) < n)
        span, A = torch.eye(d, dtype=X.dtype, device=X.device)[:, used], A[:, used]
    if not A.shape[1]:  # every feature is constant
        return Basis(X.new_zeros(d, 1), centre, unit)
    spread, axes = torch.linalg.eigh(A.T @ A)
    # Next to a huge feature, a real axis can look like rounding. A sample may miss an axis too.
    if not stiff and len(rows) == n:
        axes = axes[:, spread >= 1e-13 * spread[-1]]
    return Basis(span @ axes, centre, unit)


def weighted_axes(X: Tensor, D: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues (K, r) and eigenvectors (K, r, r) of X' diag(D[k]) X, for D of shape (K, n)."""
    stride = 1 + len(X) // SAMPLE
    X, D = X[::stride], D[:, ::stride] * stride
    spread, axes = torch.linalg.eigh(torch.stack([(X.T * weights) @ X for weights in D]).double())
    return spread.clamp(min=0), axes
