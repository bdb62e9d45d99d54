"""Per-row gradients, against autograd run on one row at a time."""

import numpy as np
import pytest
import torch
from torch import nn

from dataworth.training.effects import gradients, projections
from dataworth.training.effects.gradients import Differentiated

ROWS = np.arange(24)


class Conv1D(nn.Module):
    """As GPT-2 has it, with the weight transposed."""

    def __init__(self, nf, nx):
        super().__init__()
        self.nf, self.weight = nf, nn.Parameter(torch.randn(nx, nf) / nx**0.5)
        self.bias = nn.Parameter(torch.zeros(nf))

    def forward(self, x):
        return torch.addmm(self.bias, x.flatten(0, -2), self.weight).view(*x.shape[:-1], -1)


class Attention(nn.Module):
    """Token 0 is padding. One layer runs twice, on all rows' tokens in one list."""

    def __init__(self, width=8):
        super().__init__()
        self.tokens, self.mix = nn.Embedding(20, width, padding_idx=0), Conv1D(3 * width, width)
        self.twice, self.head = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, ids):
        x = nn.functional.scaled_dot_product_attention(*self.mix(self.tokens(ids)).chunk(3, -1))
        x = self.twice(self.twice(x.flatten(0, 1)).tanh()).view_as(x)
        return self.head((x * (ids > 0)[..., None]).sum(1))


class SequenceFirst(nn.Module):
    """Most of its weights are in layers that cannot be read in a batch."""

    def __init__(self):
        super().__init__()
        self.layer, self.head = nn.TransformerEncoderLayer(4, 2, 8), nn.Linear(4, 1)
        self.lstm = nn.LSTM(4, 4)

    def forward(self, x):
        return self.head(self.lstm(self.layer(x.transpose(0, 1)))[0][-1])


def convolutional(width=4):
    return nn.Sequential(
        *(nn.Conv2d(2, width, 3, 2, 1, padding_mode="reflect"), nn.ReLU(inplace=True)),
        *(nn.Conv2d(width, width, 2, dilation=2, bias=False), nn.Flatten(2)),
        *(nn.Conv1d(width, 3, 2), nn.Flatten(), nn.Linear(9, 5), nn.Tanh(), nn.Linear(5, 1)),
    )


def partly_frozen():
    model = Attention()
    model.mix.requires_grad_(False), model.head.bias.requires_grad_(False)
    return model


def images():
    return torch.randn(len(ROWS), 2, 8, 8)


def tokens():
    return torch.randint(1, 20, (len(ROWS), 6)) * (torch.rand(len(ROWS), 6) < 0.7)


def kernels(make_model, make_rows):
    """Ours, and autograd's."""
    torch.manual_seed(0)
    model, X = make_model().eval(), make_rows()
    leaves = [p for p in model.parameters() if p.requires_grad]
    each = (torch.autograd.grad(model(x[None])[0, 0], leaves) for x in X)
    J = torch.stack([torch.cat([part.flatten() for part in row]) for row in each])

    def measure(rows):
        return model(X[rows])[:, 0]

    values, ours = Differentiated(model, measure, ROWS).fit(measure, ROWS).gradients(measure, ROWS)
    torch.testing.assert_close(values, measure(ROWS).detach())
    assert all(p.grad is None for p in leaves)
    return ours, J @ J.T


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (convolutional, images),
        (Attention, tokens),
        (partly_frozen, tokens),
        (SequenceFirst, lambda: torch.randn(len(ROWS), 3, 4)),
    ],
)
def test_narrow_layers_have_the_inner_products_of_autograds_gradients(model, rows, monkeypatch):
    monkeypatch.setattr(gradients, "MAX_BATCH", 7)
    ours, kernel = kernels(model, rows)
    torch.testing.assert_close(ours.products(ours), kernel, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours.squared_norms(), kernel.diagonal(), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours.along(ours.summed()), kernel.sum(1), atol=1e-3, rtol=1e-4)


def test_the_projection_finds_the_directions_that_a_wide_layer_uses(monkeypatch):
    """Inputs and gradients both lie in 3 of 40 directions, so 4 lose nothing."""
    monkeypatch.setattr(projections, "RANK", 4)

    def bottleneck():
        up, down = (nn.Linear(*x, bias=False).requires_grad_(False) for x in ((3, 40), (40, 3)))
        return nn.Sequential(up, nn.Linear(40, 40), down, nn.Tanh(), nn.Flatten())

    ours, kernel = kernels(bottleneck, lambda: torch.randn(len(ROWS), 5, 3))
    assert ours.factors[0][0].shape == (len(ROWS), 5 * 4)
    torch.testing.assert_close(ours.products(ours), kernel, atol=1e-3, rtol=1e-3)


def test_the_sketch_is_bounded_and_errs_as_a_random_projection_does(monkeypatch):
    monkeypatch.setattr(gradients, "SKETCH", 1009)
    ours, kernel = kernels(lambda: Attention(32), tokens)
    norms = kernel.diagonal().sqrt()
    errors = (ours.products(ours) - kernel) / norms / norms[:, None]
    assert ours.factors[-1][0].shape[1] == 1009
    assert errors.square().mean().sqrt() < 2 / 1009**0.5
