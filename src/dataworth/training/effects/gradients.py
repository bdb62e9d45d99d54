"""Each row's gradient in a network's parameters, in a form whose inner products are cheap.

In a linear layer it is the outer product of the layer's input and its output's gradient, so only
those two are kept. The other parameters' gradients are hashed into a few thousand numbers.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from dataworth.training.networks.shape import as_outputs

SKETCH = 4096  # numbers for the parameters outside linear layers
BATCH = 256
MAX_BATCH_NUMBERS = 2**23  # in the gradients of one batch's rows


@dataclass(frozen=True)
class Gradients:
    """For each layer, two (rows, width) factors."""

    factors: Sequence[tuple[Tensor, Tensor]]

    def squared_norms(self) -> Tensor:
        return torch.stack([a.square().sum(1) * b.square().sum(1) for a, b in self.factors]).sum(0)

    def products(self, other: "Gradients") -> Tensor:
        """(rows, other's rows): the tangent kernel."""
        total = self.factors[0][0].new_zeros(len(self.factors[0][0]), len(other.factors[0][0]))
        for (a, b), (c, d) in zip(self.factors, other.factors, strict=True):
            total.addcmul_(a @ c.T, b @ d.T)
        return total

    def summed(self) -> list[Tensor]:
        """A direction in the parameters: the sum of the rows' gradients."""
        return [a.T @ b for a, b in self.factors]

    def along(self, direction: Sequence[Tensor]) -> Tensor:
        """(rows,) inner products with it."""
        pairs = zip(self.factors, direction, strict=True)
        return torch.stack([(a @ own).mul_(b).sum(1) for (a, b), own in pairs]).sum(0)


class Differentiated:
    """A model in evaluation mode. The rows `trial` show which of its layers factorise."""

    def __init__(self, model: nn.Module, trial: Tensor) -> None:
        self.model = model
        owners = [id(p) for _, p in model.named_parameters(remove_duplicate=False)]
        plain = [m for m in model.modules() if type(m) is nn.Linear and m.weight.requires_grad]
        calls = self._traced(trial, plain)[1]
        self.layers = [
            layer
            for layer in plain
            if [x.shape[:-1] for x, _ in calls[layer]] == [trial.shape[:1]]
            and owners.count(id(layer.weight)) == 1
        ]
        factorised = {id(p) for layer in self.layers for p in layer.parameters()}
        self.others = {
            name: p.detach()
            for name, p in model.named_parameters()
            if p.requires_grad and id(p) not in factorised
        }

    @torch.no_grad()
    def outputs(self, X: Tensor) -> Tensor:
        """(K, rows)."""
        return torch.cat([as_outputs(self.model(batch)) for batch in X.split(BATCH)]).T

    def gradients(self, X: Tensor, slopes: Tensor) -> Gradients:
        """Of each row's outputs times its own column of the (K, rows) `slopes`."""
        pairs = zip(X.split(BATCH), slopes.T.split(BATCH), strict=True)
        parts = [self._of_layers(*pair) + self._of_others(*pair) for pair in pairs]
        layers = (zip(*layer, strict=True) for layer in zip(*parts, strict=True))
        return Gradients([(torch.cat(a), torch.cat(b)) for a, b in layers])

    def _traced(
        self, X: Tensor, layers: Sequence[nn.Linear]
    ) -> tuple[Tensor, dict[nn.Module, list[tuple[Tensor, Tensor]]]]:
        """The outputs, and what went in and came out at each call of each of `layers`."""
        calls: dict[nn.Module, list[tuple[Tensor, Tensor]]] = {layer: [] for layer in layers}

        def record(layer: nn.Module, given: tuple[Tensor, ...], made: Tensor) -> Tensor:
            calls[layer].append((given[0].detach(), made))
            return made.clone()  # the next layer may work in place

        hooks = [layer.register_forward_hook(record) for layer in layers]
        try:
            with torch.enable_grad():
                return as_outputs(self.model(X)), calls
        finally:
            for hook in hooks:
                hook.remove()

    def _of_layers(self, X: Tensor, slopes: Tensor) -> list[tuple[Tensor, Tensor]]:
        if not self.layers:
            return []
        outputs, calls = self._traced(X, self.layers)
        inputs, made = zip(*(calls[layer][0] for layer in self.layers), strict=True)
        deltas = torch.autograd.grad(outputs, made, slopes, materialize_grads=True)
        return [
            (nn.functional.pad(x, (0, int(layer.bias is not None)), value=1.0), delta)
            for layer, x, delta in zip(self.layers, inputs, deltas, strict=True)
        ]

    @torch.enable_grad()
    def _of_others(self, X: Tensor, slopes: Tensor) -> list[tuple[Tensor, Tensor]]:
        if not self.others:
            return []

        def of_row(parameters: dict[str, Tensor], x: Tensor, own: Tensor) -> Tensor:
            return as_outputs(functional_call(self.model, parameters, x[None]))[0] @ own

        def one_by_one(rows: Tensor, own: Tensor) -> dict[str, Tensor]:
            leaves = {name: p.detach().requires_grad_() for name, p in self.others.items()}
            each = (of_row(leaves, *row) for row in zip(rows, own, strict=True))
            found = [
                torch.autograd.grad(x, [*leaves.values()], materialize_grads=True) for x in each
            ]
            return dict(zip(leaves, map(torch.stack, zip(*found, strict=True)), strict=True))

        step, sketches = int(np.clip(MAX_BATCH_NUMBERS // len(self._hashes[0]), 1, 64)), []
        for rows, own in zip(X.split(step), slopes.split(step), strict=True):
            try:
                with warnings.catch_warnings(action="ignore"):
                    found = vmap(grad(of_row), (None, 0, 0))(self.others, rows, own)
            except RuntimeError:  # not every module can run under vmap
                found = one_by_one(rows, own)
            whole = torch.cat([g.detach().reshape(len(rows), -1) for g in found.values()], 1)
            sketches.append(self._sketch(whole))
        return [(torch.cat(sketches), slopes.new_ones(len(X), 1))]

    @cached_property
    def _hashes(self) -> tuple[Tensor, Tensor]:
        """Each of the other parameters' place in the sketch, and its sign."""
        first, rng = next(iter(self.others.values())), np.random.default_rng(0)
        count = sum(p.numel() for p in self.others.values())
        places = torch.as_tensor(rng.permutation(count) % SKETCH, device=first.device)
        return places, first.new_tensor(rng.choice([-1.0, 1.0], count))

    def _sketch(self, whole: Tensor) -> Tensor:
        if whole.shape[1] <= SKETCH:
            return whole
        places, signs = self._hashes
        return whole.new_zeros(len(whole), SKETCH).index_add_(1, places, whole.mul_(signs))
