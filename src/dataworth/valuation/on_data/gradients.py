"""Each row's gradient against the validation rows', through a linear layer's inverse Hessian."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, softmax

from dataworth.arrays import Array, Floats, Matrix
from dataworth.data.dataset import Rows
from dataworth.data.devices import full_precision
from dataworth.data.matrices import is_sparse
from dataworth.errors import FitError, InputError
from dataworth.games import Subsets
from dataworth.training.contract import SubsetTrainer
from dataworth.training.convex.trainer import ConvexTrainer
from dataworth.training.networks.shape import as_outputs

BLOCK = 2**14  # rows squared at a time


@dataclass(frozen=True)
class Layer:
    """A linear layer's inputs (n, d), the intercept's among them, outputs (n, K) and targets."""

    inputs: Matrix
    outputs: Floats
    y: Array


def influences(trainer: SubsetTrainer, scored: Rows, damping: float) -> Floats:
    """(n,) values for the trainer's pool."""
    classes = trainer.classes
    if classes and len(np.unique(trainer.pool.y)) < 2:  # a fold that holds all of a tiny class
        return np.zeros(len(trainer.pool))
    if isinstance(trainer, ConvexTrainer):
        values = layer_influence(*_linear(trainer.for_one_fit(), scored), classes)
    else:
        values = layer_influence(*_network(trainer, scored, damping), classes)
    return values if classes else 2 * values / (scored.y.var() or 1.0)


def _linear(trainer: ConvexTrainer, scored: Rows) -> tuple[Layer, Layer, Floats]:
    """In the pool's own basis, which has no more axes than rows."""
    pool, n = trainer.prepared, len(trainer.pool)
    theta = trainer.solutions(Subsets.from_table(np.arange(n)[None], n))[0].cpu().numpy()
    X, Z = (pool.plain(own) for own in (pool.X.mT, pool.scored(scored.X)))
    ridge = np.ones(pool.r) if pool.penalty is None else pool.penalty.cpu().numpy() + 1e-9
    seen = Layer(X, X @ theta.T + pool.shift, trainer.pool.y)
    return seen, Layer(Z, Z @ theta.T + pool.shift, scored.y), ridge / pool.weight


def _network(trainer: Any, scored: Rows, damping: float) -> tuple[Layer, Layer, Floats]:
    model = trainer.model(np.arange(len(trainer.pool)))
    seen, held = (_last_layer(model, rows, trainer) for rows in (trainer.pool, scored))
    if seen.inputs.shape[1] > len(seen.y):  # the rows' gradients lie in their span
        span = np.linalg.qr(seen.inputs.T)[0]
        seen, held = (replace(layer, inputs=layer.inputs @ span) for layer in (seen, held))
    return seen, held, np.full(seen.inputs.shape[1], damping)


@full_precision()
@torch.inference_mode()
def _last_layer(model: torch.nn.Module, rows: Rows, trainer: Any) -> Layer:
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
    X = np.column_stack([torch.cat(inputs).double().numpy(), np.ones(len(rows))])
    return Layer(X, torch.cat(outputs).double().numpy(), rows.y)


def layer_influence(seen: Layer, scored: Layer, ridge: Floats, classes: int) -> Floats:
    """(n,) values, where the layer minimises the sum of its losses + the sum of ridge w^2 / 2."""
    X, Z = seen.inputs, scored.inputs
    held = np.isin(np.arange(classes), seen.y) if classes > 2 else np.ones(1, bool)
    P, residuals = _means(seen, classes, held)
    gradient = Z.T @ _means(scored, classes, held)[1] / len(scored.y)  # (d, K)
    return np.einsum("nk,nk->n", residuals, X @ _solve(X, P, ridge, gradient, classes))


def _means(layer: Layer, classes: int, held: Array) -> tuple[Floats, Floats]:
    """(n, K) predicted means, and the loss's gradient in the outputs."""
    if classes <= 2:
        means = expit(layer.outputs) if classes else layer.outputs
        return means, means - layer.y[:, None]
    # A class with no training rows has a fixed probability, which no row moves.
    means = softmax(layer.outputs[:, held], axis=1)
    return means, (means - np.eye(classes)[layer.y][:, held]) * held[layer.y, None]


def _solve(X: Matrix, P: Floats, ridge: Floats, gradient: Floats, classes: int) -> Floats:
    """H^-1 gradient. Each output's own block of H is factored: all of H, if there is one.

    Sparse features would fill a block, so its diagonal stands in for it.
    """
    curvature = P * (1 - P) if classes else np.ones_like(P)
    if is_sparse(X):
        diagonal = (X.power(2).T @ curvature + ridge[:, None]).ravel()
    else:
        factors = [cho_factor(_gram(X, own) + np.diag(ridge)) for own in curvature.T]

    def by_blocks(flat: Floats) -> Floats:
        if is_sparse(X):
            return flat / diagonal
        columns = zip(factors, flat.reshape(gradient.shape).T, strict=True)
        return np.column_stack([cho_solve(factor, column) for factor, column in columns]).ravel()

    def hessian(flat: Floats) -> Floats:
        v = flat.reshape(gradient.shape)
        moved = X @ v
        moved = P * (moved - (P * moved).sum(1, keepdims=True)) if classes else moved
        return (X.T @ moved + ridge[:, None] * v).ravel()

    if classes <= 2 and not is_sparse(X):
        return by_blocks(gradient).reshape(gradient.shape)
    H, M = (LinearOperator((gradient.size,) * 2, f, dtype=float) for f in (hessian, by_blocks))
    solution, unfinished = cg(H, gradient.ravel(), rtol=1e-7, maxiter=2000, M=M)
    if unfinished:
        raise FitError("The Hessian could not be inverted: standardise the features.")
    return solution.reshape(gradient.shape)


def _gram(X: Floats, weights: Floats) -> Floats:
    """X' diag(weights) X. NumPy halves the work of a matrix times its own transpose."""
    blocks = (slice(start, start + BLOCK) for start in range(0, len(X), BLOCK))
    scaled = (X[block] * np.sqrt(weights[block, None]) for block in blocks)
    return sum((A.T @ A for A in scaled), np.zeros(1))
