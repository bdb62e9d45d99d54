"""Trains one subset at a time with a real Lightning `Trainer`."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Array, Floats, Ints
from dataworth.costs import Networks
from dataworth.data.devices import full_precision
from dataworth.errors import FitError
from dataworth.games import Subsets
from dataworth.training.networks.base import NetworkTrainer, State, diverged
from dataworth.training.networks.dropout import dropouts
from dataworth.training.networks.runner import lightning_of, run_fit
from dataworth.training.networks.shape import seeded, trains_itself

STOP_GRADIENT, MAX_GRADIENT = 1e-6, 1e-4  # at which L-BFGS stops, and above which it has failed


@dataclass
class Minibatches:
    """A subset's minibatches in the current epoch, so that a resumed fit gets the same ones."""

    trainer: "LightningTrainer"
    subset: Subsets
    epoch: Callable[[], int]

    def __len__(self) -> int:
        return len(self.trainer.minibatches(len(self.subset.rows)))

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        trainer = self.trainer
        torch.manual_seed(int(trainer.keys(self.subset)[0]) + self.epoch())
        rows = torch.as_tensor(
            trainer.shuffled(*self.subset.padded(), self.epoch())[0], device=trainer.device
        )
        parts = trainer.columns(self.subset)
        for span in trainer.minibatches(len(rows)):
            yield tuple(part[rows[span]] for part in parts)


class LightningTrainer(NetworkTrainer):
    exact = False  # the learner is a linear model, whose minimum L-BFGS finds

    @property
    def parallel(self) -> bool:
        return False

    def modelled_cost(self, sizes: Array, scored: int) -> Floats:
        passes, steps = (100, 100) if self.exact else (self.learner.epochs, self.steps(sizes))
        python = Networks.lightning_fit + Networks.lightning_step * steps
        return python + self.work(passes * sizes, 3) + self.work(scored, 1)

    def chunks(self, sizes: Ints) -> list[Ints]:
        return list(np.arange(len(sizes))[:, None])

    def module(self, subset: Subsets, measured: bool) -> Any:
        """The user's own Lightning module, untouched, or ours around the learner's model."""
        from dataworth.training.networks.module import Fit

        model = deepcopy(self.initial).train()
        if trains_itself(model):
            return model
        for layer in dropouts(model).values():
            layer.key.fill_(self.keys(subset)[0])
        has_class, size = self.class_mask(subset)[0], self.masses(subset)[0].item()
        return Fit(self.learner, model, self.shape, has_class, size, measured)

    def columns(self, subset: Subsets) -> tuple[Tensor, ...]:
        """What a batch holds, for all of the pool: X, y, and weights over the subset's mean."""
        if self.weights is None:
            return self.X, self.y
        return self.X, self.y, self.weights * float(len(subset.rows) / self.masses(subset)[0])

    @full_precision()
    def train(
        self, module: Any, subset: Subsets, fit: dict[str, Any] | None = None, **extras: Any
    ) -> None:
        """Fit `module` on the subset. `extras` go to the `Trainer`, and `fit` to its `fit`."""
        package = lightning_of(module)
        subset_trainer, last = self, [torch.zeros(())]

        class Guard(package.Callback):  # type: ignore[misc, name-defined]
            def on_before_backward(self, _: Any, __: Any, loss: Tensor) -> None:
                last[0] = loss.detach()

            def on_train_batch_end(self, *_: Any) -> None:
                if not last[0].isfinite().all():
                    raise diverged()

            def on_train_epoch_end(self, trainer: Any, _: Any) -> None:
                if (
                    subset_trainer.exact
                    and subset_trainer._gradient(module, subset) < STOP_GRADIENT
                ):
                    trainer.should_stop = True

        extras["callbacks"] = [Guard(), *extras.get("callbacks", [])]
        options = self.placement | extras | {"max_epochs": self.learner.epochs}
        batches = Minibatches(self, subset, lambda: module.current_epoch)
        with seeded(self.seed):
            run_fit(module, batches, options, fit or {})
        module.to(self.device)  # Lightning leaves it on the CPU
        if self.exact and self._gradient(module, subset) > MAX_GRADIENT:  # L-BFGS stops silently
            raise FitError("L-BFGS did not converge: standardise the features.")

    @property
    def placement(self) -> dict[str, Any]:
        return {
            "accelerator": self.device.type,
            "devices": 1 if self.device.type == "cpu" else [self.device.index or 0],
            "precision": "64-true" if self.exact else "32-true",
        }

    def fit(self, subsets: Subsets) -> State:
        subsets = self.trainable(subsets)
        module = self.module(subsets, measured=False)
        self.train(module, subsets)
        return self.state_of(module)

    def state_of(self, module: Any) -> State:
        """The tensors of a `module`, as a stack of one model."""
        model = module if trains_itself(self.initial) else module.model
        tensors = [*model.named_parameters(), *model.named_buffers()]
        return {name: tensor.detach()[None] for name, tensor in tensors}

    @torch.enable_grad()
    def _gradient(self, module: Any, subset: Subsets) -> float:
        """A linear model's largest gradient, on the features' own scale."""
        rows = torch.as_tensor(subset.rows, device=self.device)
        (X, *rest), layer = (part[rows] for part in self.columns(subset)), module.model[1]
        slopes = torch.autograd.grad(module.loss(X, *rest), [layer.weight, layer.bias])
        scale = X.flatten(1).square().mean(0).sqrt().clamp(min=1)
        largest = max((slopes[0] / scale).abs().max(), slopes[1].abs().max())
        return self.shape.target_moments[1] * float(largest)


class ExactLightningTrainer(LightningTrainer):
    exact, dtype = True, torch.float64
