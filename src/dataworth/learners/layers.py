"""Layers that the built-in networks share."""

import torch
from torch import Tensor, nn

from dataworth.training.networks.shape import Shape


class Affine(nn.Module):
    """A fixed x * scale + shift, which standardises inputs or restores a target's units."""

    scale: Tensor
    shift: Tensor

    def __init__(self, shift: float, scale: float) -> None:
        super().__init__()
        self.register_buffer("shift", torch.tensor(shift))
        self.register_buffer("scale", torch.tensor(scale))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.shift


def head(width: int, shape: Shape) -> list[nn.Module]:
    """The last layers: logits, or a number in the target's own units."""
    last: list[nn.Module] = [nn.Linear(width, shape.outputs)]
    return last if shape.classes else [*last, Affine(*shape.target_moments)]


class Images(nn.Module):
    """(rows, channels, height, width), from grey images or ones with their channels last."""

    def forward(self, x: Tensor) -> Tensor:
        x = x[..., None] if x.ndim == 3 else x
        x = x if x.shape[3] <= 4 <= x.shape[1] else x.permute(0, 2, 3, 1)
        # Channels stay last in memory, where convolutions and pools are fastest.
        return x.flatten(1).view(x.shape).permute(0, 3, 1, 2)


class MaxPool(nn.Module):
    """2x2. With no gradient to route, plain maxima are faster: they keep no indices."""

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return nn.functional.max_pool2d(x, 2)
        x = torch.maximum(x[..., :-1:2, :], x[..., 1::2, :])
        return torch.maximum(x[..., :-1:2], x[..., 1::2])
