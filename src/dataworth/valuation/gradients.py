"""Each row's gradient against the validation rows', through a linear layer's inverse Hessian."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, softmax

from dataworth.arrays import Array, Floats
from dataworth.data.dataset import Rows
from dataworth.errors import FitError, InputError
from dataworth.games import Subsets
from dataworth.learners.network import as_outputs
from dataworth.training.convex.trainer import ConvexTrainer
from dataworth.training.networks.base import NetworkTrainer
from dataworth.training.problem import Problem
from dataworth.training.retraining import Retraining

BLOCK = 2**14  # rows squared at a time


@dataclass(frozen=True)
class Layer:
    """A linear layer on some rows: its inputs (n, d), outputs (n, K) and targets (n,)."""

    inputs: Array
    outputs: Floats
    y: Array


def influences(problem: Problem, game: Retraining, damping: float) -> Floats:
    trainer, classes = game.trainer, game.classes
    both = (trainer.pool, game.scored)
    if classes and len(np.unique(trainer.pool.y)) < 2:  # a fold that holds all of a tiny class
        return np.zeros(game.n)
    if isinstance(trainer, ConvexTrainer):
        (w,), (b,) = trainer.coefficients(Subsets.from_table(np.arange(game.n)[None], game.n))
        flat = [(rows.X.reshape(len(rows), -1), rows.y) for rows in both]
        seen, scored = (Layer(X, X @ w.T + b, y) for X, y in flat)
        values = layer_influence(seen, scored, classes, 1 / problem.learner.weight, classes != 2)
    else:
        assert isinstance(trainer, NetworkTrainer)
        model = trainer.model(np.arange(game.n))
        seen, scored = (_last_layer(model, rows, trainer) for rows in both)
        values = layer_influence(seen, scored, classes, damping, free_intercept=False)
    return values if classes else 2 * values / (game.scored.y.var() or 1.0)


@torch.inference_mode()
def _last_layer(model: torch.nn.Module, rows: Rows, trainer: NetworkTrainer) -> Layer:
    """What enters the last linear layer that runs, and what the model gives."""
    entered: list[torch.Tensor] = []
    hooks = [
        layer.register_forward_pre_hook(lambda _, given: entered.append(given[0]))
        for layer in model.modules()
        if isinstance(layer, torch.nn.Linear)
    ]
    inputs, outputs = [], []
    for batch in torch.tensor(rows.X, dtype=trainer.dtype).split(256):
        outputs.append(as_outputs(model(batch.to(trainer.device))).cpu())
        if not entered:
            raise InputError("method=influence needs a network that ends in nn.Linear: use oob.")
        inputs.append(entered[-1].reshape(len(batch), -1).cpu())
        entered.clear()
    for hook in hooks:
        hook.remove()
    return Layer(torch.cat(inputs).numpy(), torch.cat(outputs).double().numpy(), rows.y)


def layer_influence(
    seen: Layer, scored: Layer, classes: int, penalty: float, free_intercept: bool
) -> Floats:
    """(n,) values, where the layer minimises the sum of its losses + penalty |w|^2 / 2."""
    X, Z = seen.inputs.astype(np.float64), scored.inputs.astype(np.float64)
    if free_intercept:  # a shift changes nothing but the conditioning
        Z -= X.mean(0)
        X -= X.mean(0)
    if X.shape[1] > len(X):  # the rows' gradients lie in their span
        span = np.linalg.qr(X.T)[0]
        X, Z = X @ span, Z @ span
    X, Z = (np.column_stack([rows, np.ones(len(rows))]) for rows in (X, Z))
    ridge = np.append(np.full(X.shape[1] - 1, penalty), 1e-9 if free_intercept else penalty)
    held = np.isin(np.arange(classes), seen.y) if classes > 2 else np.ones(1, bool)
    P, residuals = _means(seen, classes, held)
    gradient = Z.T @ _means(scored, classes, held)[1] / len(Z)  # (d + 1, K)
    return np.einsum("nk,nk->n", residuals, X @ _solve(X, P, ridge, gradient, classes))


def _means(layer: Layer, classes: int, held: Array) -> tuple[Floats, Floats]:
    """(n, K) predicted means, and the loss's gradient in the outputs."""
    if classes <= 2:
        means = expit(layer.outputs) if classes else layer.outputs
        return means, means - layer.y[:, None]
    # A class with no training rows has a fixed probability, which no row moves.
    means = softmax(layer.outputs[:, held], axis=1)
    return means, (means - np.eye(classes)[layer.y][:, held]) * held[layer.y, None]


def _solve(X: Floats, P: Floats, ridge: Floats, gradient: Floats, classes: int) -> Floats:
    """H^-1 gradient. Each output's own block of H is factored: all of H, if there is one."""
    curvature = P * (1 - P) if classes else np.ones_like(P)
    blocks = [slice(start, start + BLOCK) for start in range(0, len(X), BLOCK)]
    factors = [
        cho_factor(sum((X[b].T * own[b]) @ X[b] for b in blocks) + np.diag(ridge))
        for own in curvature.T
    ]

    def by_blocks(flat: Floats) -> Floats:
        columns = zip(factors, flat.reshape(gradient.shape).T, strict=True)
        return np.column_stack([cho_solve(factor, column) for factor, column in columns]).ravel()

    def hessian(flat: Floats) -> Floats:
        v = flat.reshape(gradient.shape)
        moved = X @ v
        moved -= (P * moved).sum(1, keepdims=True)
        return (X.T @ (P * moved) + ridge[:, None] * v).ravel()

    if classes <= 2:
        return by_blocks(gradient).reshape(gradient.shape)
    H, M = (LinearOperator((gradient.size,) * 2, f, dtype=float) for f in (hessian, by_blocks))
    solution, unfinished = cg(H, gradient.ravel(), rtol=1e-7, maxiter=2000, M=M)
    if unfinished:
        raise FitError("The Hessian could not be inverted: standardise the features.")
    return solution.reshape(gradient.shape)
