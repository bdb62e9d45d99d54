"""Layers whose weight is used at many positions of a row: pixels, or tokens.

A row's gradient in such a weight is the sum over positions of the outer products of the layer's
input and its output's gradient. Both are first projected on their few leading directions (as in
LoGra, Choe et al. 2024), so that the full gradient is never formed.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

RANK = 64  # directions on each side of a layer
CONVOLUTIONS = nn.Conv1d, nn.Conv2d, nn.Conv3d


def weight_shape(layer: nn.Module) -> tuple[int, int] | None:
    """The numbers of inputs and outputs, if it is a layer of a known kind."""
    if isinstance(layer, nn.Linear):
        return layer.in_features, layer.out_features
    if isinstance(layer, CONVOLUTIONS) and layer.groups == 1:
        return layer.in_channels * math.prod(layer.kernel_size), layer.out_channels
    if isinstance(layer, nn.Embedding):
        return layer.num_embeddings, layer.embedding_dim
    if type(layer).__name__ == "Conv1D" and hasattr(layer, "nf"):  # GPT-2's linear layer
        return len(layer.get_parameter("weight")), len(layer.get_parameter("bias"))
    return None


def by_position(layer: nn.Module, outputs: Tensor) -> Tensor:
    """(positions, channels), with each row's positions together."""
    outputs = outputs.movedim(1, -1) if isinstance(layer, CONVOLUTIONS) else outputs
    return outputs.reshape(-1, outputs.shape[-1])


def project_inputs(layer: nn.Module, x: Tensor, basis: Tensor) -> Tensor:
    """(positions, k): what the layer would give with the (inputs, k) `basis` as its weight."""
    if isinstance(layer, CONVOLUTIONS):
        filters = basis.T.reshape(-1, *layer.weight.shape[1:])
        return by_position(layer, layer._conv_forward(x.to(basis), filters, None))
    if isinstance(layer, nn.Embedding):
        learnt = x != (-1 if layer.padding_idx is None else layer.padding_idx)
        return by_position(layer, embedding(x, basis) * learnt[..., None])
    return by_position(layer, linear(x.to(basis), basis.T))


@dataclass
class Projection:
    """Orthonormal (width, k) bases of a layer's two sides. Narrow sides are kept whole."""

    layer: nn.Module
    inputs: Tensor
    outputs: Tensor
    moments: tuple[Tensor, Tensor] | None = None  # each side's covariance times its basis

    @classmethod
    def random(cls, layer: nn.Module, like: Tensor, generator: torch.Generator) -> "Projection":
        widths = weight_shape(layer) or ()
        drawn = (
            torch.randn(width, min(width, RANK), generator=generator, device="cpu")
            for width in widths
        )
        inputs, outputs = (_orthonormal(basis.to(like)) for basis in drawn)
        return cls(layer, inputs, outputs)

    @property
    def size(self) -> int:
        return (self.inputs.shape[1] + has_trainable_bias(self.layer)) * self.outputs.shape[1]

    def gradients(self, x: Tensor, delta: Tensor, rows: int) -> Tensor:
        """(rows, numbers), from the layer's input and the gradient in its output."""
        a = project_inputs(self.layer, x, self.inputs.to(delta))
        b = by_position(self.layer, delta) @ self.outputs.to(delta)
        a, b = (side.reshape(rows, -1, side.shape[1]) for side in (a, b))
        bias = [b.sum(1)] if has_trainable_bias(self.layer) else []
        return torch.cat([(a.mT @ b).flatten(1), *bias], 1)

    def refine(self, x: Tensor, delta: Tensor) -> None:
        """A step of subspace iteration. A position counts by its gradient, so padding does not."""
        delta = by_position(self.layer, delta).to(self.outputs)
        with torch.enable_grad():
            basis = self.inputs.detach().requires_grad_()
            a = project_inputs(self.layer, x, basis)
            (inputs,) = torch.autograd.grad(a, basis, a * delta.square().sum(1, keepdim=True))
        moments = inputs, delta.T @ (delta @ self.outputs)
        before = self.moments or (1e-4 * self.inputs, 1e-4 * self.outputs)
        # Each batch counts alike, as a few rows' gradients can dwarf the others'.
        first, second = (
            old + new / new.norm().clamp(min=1e-30)
            for old, new in zip(before, moments, strict=True)
        )
        self.moments = first, second
        self.inputs, self.outputs = _orthonormal(first), _orthonormal(second)


def has_trainable_bias(layer: nn.Module) -> bool:
    return bool(getattr(getattr(layer, "bias", None), "requires_grad", False))


def _orthonormal(basis: Tensor) -> Tensor:
    orthonormal, triangle = torch.linalg.qr(basis)
    signs = torch.where(triangle.diagonal() < 0, -1, 1)  # QR may turn a direction round
    return torch.Tensor.contiguous(orthonormal * signs)
