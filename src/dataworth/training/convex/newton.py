"""Newton's method in float64: slow for wide data, but blind to the scale of the features."""

from dataclasses import replace

import torch
from torch import Tensor

from dataworth.training.convex.forms import Primal
from dataworth.training.convex.householder import batched_qr
from dataworth.training.convex.losses import Loss, Squared, dot

ITERATIONS = 200
LAST_STEP_DECREMENT = 1e-8  # the squared Newton decrement, over the objective, that ends a fit


def newton(form: Primal, loss: Loss) -> tuple[Tensor, Tensor]:
    """Each model's coefficients and whether it converged, for a form with gathered rows."""
    free = form.penalty is not None
    s, r = form.X.shape[1], form.X.shape[2] - free
    if s >= r:
        return _iterate(form, loss)
    # The solution lies in the span of the subset's rows, so s coordinates are enough.
    span, triangle = batched_qr(form.X[..., :r].mT)
    small = replace(
        form,
        X=torch.cat([triangle.mT, form.X[..., r:]], 2),
        penalty=None if form.penalty is None else form.penalty[r - s :],
    )
    theta, converged = _iterate(small, loss)
    return torch.cat([theta[..., :s] @ span.mT, theta[..., s:]], 2), converged


def _iterate(form: Primal, loss: Loss) -> tuple[Tensor, Tensor]:
    count, outputs, r = len(form.X), form.WY.shape[1], form.X.shape[2]
    penalty = form.X.new_ones(r) if form.penalty is None else form.penalty
    solution = form.X.new_zeros(count, outputs, r)
    models = torch.arange(count, device=solution.device)
    converged = torch.zeros_like(models, dtype=torch.bool)
    for _ in range(ITERATIONS):
        theta = solution[models]
        M = form.without_lacking(form.margins(theta))
        P = loss.mean(M)
        G = form.W * P - form.WY
        g = G @ form.X + theta * penalty
        d = _solve(_hessian(form, loss, P, penalty), g.flatten(1)).view_as(g)
        decrement = dot(g, d).view(-1)
        # Huge features can bring the whole objective near zero, so closeness is relative to it.
        size = (G.abs().sum((1, 2)) + dot(theta, theta * penalty).view(-1)).clamp(1e-12, 1)
        done = decrement.abs() <= LAST_STEP_DECREMENT * size
        solution[models] = theta - d * _step(form, loss, theta, M, d, penalty, done)
        converged[models] = done
        keep = (~done & decrement.isfinite()).nonzero()[:, 0]
        if not len(keep):
            break
        if len(keep) < len(models):
            form, models = form.take(keep), models[keep]
    return solution, converged


def _hessian(form: Primal, loss: Loss, P: Tensor, penalty: Tensor) -> Tensor:
    """(B, K r, K r)"""
    X, outputs, r = form.X, P.shape[1], len(penalty)
    if (has_class := form.has_class) is None:
        return (X.mT * (form.W * loss.variance(P))) @ X + penalty.diag()
    Z = ((form.W.sqrt() * P)[:, :, None] * X.mT[:, None]).flatten(1, 2)  # (B, K r, s)
    H = -(Z @ Z.mT)
    blocks = H.view(-1, outputs, r, outputs, r)
    for k in range(outputs):
        block = (X.mT * (form.W * P[:, k, None])) @ X
        blocks[:, k, :, k] += block + penalty.diag()
    # The free intercepts can all shift together at no cost. Curvature along that shift pins them.
    blocks[:, :, -1, :, -1] += (
        blocks[:, :, -1, :, -1].amax((1, 2), keepdim=True) * has_class * has_class.mT
    )
    blocks[:, :, -1, :, -1] += torch.diag_embed(1 - has_class[..., 0])
    return H


def _solve(H: Tensor, g: Tensor) -> Tensor:
    """H^-1 g. Scaling to a unit diagonal, plus rounding's worth, keeps Cholesky from failing."""
    scale = H.diagonal(dim1=1, dim2=2).clamp(min=1e-300).rsqrt()
    H = H * scale[:, :, None] * scale[:, None]
    H.diagonal(dim1=1, dim2=2).add_(1e-13)
    factor, _ = torch.linalg.cholesky_ex(H)
    return torch.cholesky_solve((g * scale)[..., None], factor)[..., 0] * scale


def _step(
    form: Primal, loss: Loss, theta: Tensor, M: Tensor, d: Tensor, penalty: Tensor, done: Tensor
) -> Tensor | float:
    """Halve each step until it no longer passes the minimum along its line by much."""
    if isinstance(loss, Squared):
        return 1.0
    Q = form.margins(d)

    def slope(t: Tensor) -> Tensor:
        residual = form.W * loss.mean(M - t * Q) - form.WY
        return dot(residual, Q) + dot((theta - t * d) * penalty, d)

    t = torch.ones_like(theta[:, :1, :1])
    allowed = -0.1 * slope(0 * t).abs()
    for _ in range(40):
        passed = (slope(t) < allowed) & ~done[:, None, None]
        if not passed.any():
            break
        t = torch.where(passed, t / 2, t)
    return t
