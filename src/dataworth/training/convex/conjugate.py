"""Preconditioned conjugate gradients for a chunk of models, each on its own path."""

import torch
from torch import Tensor

from dataworth.training.convex.forms import Form
from dataworth.training.convex.losses import Loss, dot

TINY = 1e-30
MAX_MARGIN_STEP = 6.0  # in any margin: further than this, one row's curvature is no guide
# Iterations between counts of the models that still run. A count makes the host wait for a GPU.
CHECK_INTERVAL = {"cpu": 1, "cuda": 4}


@torch.inference_mode()
def conjugate_gradients(
    form: Form, loss: Loss, tolerance: Tensor, iterations: int, bounded: bool
) -> tuple[Tensor, Tensor]:
    """Each model's parameters, and whether its preconditioned gradient fell within `tolerance`.

    Margins are updated along with the parameters, so an iteration costs one gradient and one
    product, and its line search is a single Newton step. `bounded` limits that step.
    """
    theta = form.start.clone()
    M = form.without_lacking(form.first_margins())
    solution = torch.empty_like(theta)
    models = torch.arange(len(theta), device=theta.device)
    converged = torch.zeros_like(models, dtype=torch.bool)
    d, Q, last_g = torch.zeros_like(theta), torch.zeros_like(M), torch.zeros_like(theta)
    goal = tolerance.square()
    last_gz, active = torch.full_like(goal, torch.inf), torch.ones_like(goal)
    for iteration in range(iterations):
        P = loss.mean(M)
        WP = form.W * P
        g, z, Qz = form.descent(theta, WP - form.WY)
        gz = dot(g, z)
        if not iteration:  # tiny features have a tiny gradient from the start
            goal = torch.minimum(goal, (1e-4 * gz).clamp_(min=1e-4 * goal))
            # A sum over many rows has rounding of its own, which no step can get below.
            goal = goal.maximum((25 * torch.finfo(M.dtype).eps) ** 2 * form.W.sum(2, keepdim=True))
        beta = (gz - dot(last_g, z)).div_(last_gz).clamp_(min=0).mul_(active)  # Polak-Ribiere
        d, Q = torch.addcmul(z, beta, d), torch.addcmul(Qz, beta, Q, out=Q)
        curvature = form.penalty_curvature(d, Q).add_(loss.curvature(P, WP, form.W, Q))
        step = dot(g, d).div_(curvature.clamp_(min=TINY)).mul_(active)
        if bounded:
            limit = MAX_MARGIN_STEP / (Q * form.W.sign()).abs_().amax((1, 2), keepdim=True)
            step.clamp_(-limit, limit)
        theta.addcmul_(step, d, value=-1)
        M.addcmul_(step, Q, value=-1)
        active.masked_fill_(gz <= goal, 0)  # a finished model stands still, whoever runs on
        last_g, last_gz = g, gz.clamp_(min=TINY)
        if (iteration + 1) % CHECK_INTERVAL[theta.device.type]:
            continue
        running = int(active.sum())
        if not running:
            break
        if running <= form.shrink_at * len(models) and len(models) > 8:
            solution[models], converged[models] = theta, active.view(-1) == 0
            keep = active.view(-1).nonzero()[:, 0]
            form = form.take(keep)
            models, theta, M, d, Q, last_g, last_gz, active, goal = (
                state.index_select(0, keep)
                for state in (models, theta, M, d, Q, last_g, last_gz, active, goal)
            )
    solution[models], converged[models] = theta, active.view(-1) == 0
    return solution, converged & solution.sum((1, 2)).isfinite()
