"""Coordinates in which a pool's fits are cheap: few of them, and with a near-diagonal Hessian.

Only rotations and, with a free intercept, a shift are used. They leave the objective unchanged.
"""

from dataclasses import dataclass, replace
from functools import reduce

import torch
from torch import Tensor

SAMPLE = 8192  # rows that are enough to shape a preconditioner
ROUNDING = 1e-13  # of a sum of squares in float64
WIDE = 800  # axes, from which one more eigendecomposition costs more than it saves


@dataclass(frozen=True)
class Basis:
    """Maps d raw features to r coordinates, in float64. A free intercept is the last coordinate."""

    span: Tensor | None  # (d, n) orthonormal, for a pool with no more rows than features
    rotation: Tensor  # from there, or from the features, to the r axes
    centre: Tensor | None  # (d,) where the intercept is free; otherwise it is a further feature
    unit: float  # the value of a free intercept's feature, which changes no fit

    def __call__(self, X: Tensor, dtype: torch.dtype) -> Tensor:
        """Products are taken in `dtype`, a block of rows at a time."""
        maps = [each.to(dtype) for each in (self.span, self.rotation) if each is not None]
        blocks = (_prepared(block, self.centre).to(dtype) for block in X.split(SAMPLE))
        return torch.cat([self._completed(reduce(_product, maps, A)) for A in blocks])

    def _completed(self, A: Tensor) -> Tensor:
        return A if self.centre is None else torch.cat([A, A.new_full((len(A), 1), self.unit)], 1)

    def turned(self, rotation: Tensor) -> "Basis":
        return replace(self, rotation=self.rotation @ rotation)


def span_of(
    X: Tensor, centre: Tensor | None, unit: float, stiff: bool, turned_later: bool
) -> Basis:
    """The principal axes of the (n, d) pool, without those on which it is zero.

    A wide pool that will be turned to other axes keeps those that it has, which saves seconds.
    """
    n, d = len(X), X.shape[1] + (centre is None)
    A, span = _prepared(X if n <= d else X[:: 1 + n // SAMPLE], centre), None
    if n <= d:
        span, A = _reduced(A, stiff)
    used = A.any(0) | (len(A) < n)
    if not used.any():  # every feature is constant
        return Basis(None, A.new_zeros(d, 1), centre, unit)
    A = A[:, used]
    if turned_later and A.shape[1] > WIDE and not stiff:
        axes = torch.eye(A.shape[1], dtype=A.dtype, device=A.device)
    else:
        spread, axes = torch.linalg.eigh(A.T @ A)
        # Next to a huge feature, a real axis can look like rounding. A sample may miss an axis too.
        if not stiff and len(A) == n:
            axes = axes[:, spread >= 2 * ROUNDING * spread.sum()]
    rotation = axes.new_zeros(len(used), axes.shape[1]).index_put_((used,), axes)
    return Basis(span, rotation, centre, unit)


def _reduced(A: Tensor, stiff: bool) -> tuple[Tensor, Tensor]:
    """Axes (d, n) that span the rows, and the rows on those axes."""
    if stiff:
        span, triangle = torch.linalg.qr(A.T)
        return span, triangle.T
    # The same from the Gram matrix, which is three times as fast but squares the scale.
    gram = _product(A, A.T)
    gram.diagonal().add_(ROUNDING * gram.trace() + 1e-200)
    lower = torch.linalg.cholesky(gram)
    return torch.linalg.solve_triangular(lower, A, upper=False).T, lower


def _product(A: Tensor, B: Tensor) -> Tensor:
    thin = A.shape[1] > WIDE and A.count_nonzero() < 0.02 * A.numel()  # as counts of words are
    return A.to_sparse() @ B.contiguous() if thin else A @ B


def _prepared(X: Tensor, centre: Tensor | None) -> Tensor:
    return torch.cat([X.double(), X.new_ones(len(X), 1)], 1) if centre is None else X - centre


def weighted_axes(X: Tensor, D: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues (K, r) and eigenvectors (K, r, r) of X' diag(D[k]) X, for D of shape (K, n)."""
    stride = 1 + len(X) // SAMPLE
    X, D = X[::stride], D[:, ::stride] * stride
    spread, axes = torch.linalg.eigh(torch.stack([(X.T * weights) @ X for weights in D]).double())
    return spread.clamp(min=0), axes
