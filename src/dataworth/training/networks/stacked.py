"""Trains many subsets at once: `torch.func.vmap` over stacked parameters."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from functools import cache, cached_property

import numpy as np
import torch

from dataworth.arrays import Array, Floats, Ints
from dataworth.games import Subsets
from dataworth.learners.dropout import begin_step, dropouts
from dataworth.learners.network import seeded
from dataworth.training.contract import chunk_by_size
from dataworth.training.networks.base import GPU_SPEED, NetworkTrainer, State, diverged, forward

CPU_CELLS = 2**22  # numbers in one chunk: more would hide little more of the Python, and miss cache
STEP = 1.2e-4  # seconds of Python for each layer in a step


class StackedTrainer(NetworkTrainer):
    """Subsets with equally many minibatches share a chunk, padded with rows of weight zero."""

    @property
    def parallel(self) -> bool:
        return not self.probe.obstacle  # such a model may use torch's one global generator

    @cached_property
    def capacity(self) -> float:
        """Numbers that a chunk may hold. 0 means one model at a time."""
        if self.probe.obstacle:
            _say_once(f"Training one subset at a time, because {self.probe.obstacle}.")
            return 0
        if self.device.type == "cuda":
            return torch.cuda.mem_get_info(self.device)[0] / 16
        return 0 if self.probe.convolves else CPU_CELLS  # vmap's grouped convolutions are slow

    def _cells(self, sizes: Array) -> Array:
        rows = np.minimum(sizes, self.learner.batch_size)
        return 4 * self.probe.parameters + rows * (2 * self.probe.activations + self.X[0].numel())

    def cost(self, sizes: Array, scored: int) -> Floats:
        on_cpu = self.device.type == "cpu"
        alone = self.probe.obstacle or (on_cpu and self.probe.convolves)
        mates = (
            1 if alone else np.maximum(1, CPU_CELLS / self._cells(sizes)) * (1 if on_cpu else 30)
        )
        step = STEP * (self.probe.layers + 4) / mates
        step = step + 4e-9 * self.probe.parameters / (1 if on_cpu else GPU_SPEED)
        training = self.work(self.learner.epochs * sizes, 3) + self.steps(sizes) * step
        return training + self.work(scored, 1)

    def chunks(self, sizes: Ints) -> list[Ints]:
        steps, room = self.steps(sizes), self.capacity * self.share
        groups = [np.flatnonzero(steps == count) for count in np.unique(steps)]
        return [
            group[chunk]
            for group in groups
            for chunk in chunk_by_size(sizes[group], self._cells, room, room / 4)
        ]

    def fit(self, subsets: Subsets) -> State:
        subsets = self.trainable(subsets)
        keys, model = self.keys(subsets), deepcopy(self.initial).train()
        state = {n: p.detach().expand(len(subsets), *p.shape) for n, p in model.named_parameters()}
        trained = {
            n: state[n].clone().requires_grad_()
            for n, p in model.named_parameters()
            if p.requires_grad
        }
        state |= trained
        if self.probe.obstacle:  # the model is alone, and its buffers are its own to change
            state |= {name: buffer[None] for name, buffer in model.named_buffers()}
        layers = dropouts(model)
        state |= {f"{name}.key": torch.as_tensor(keys, device=self.device) for name in layers}
        optimiser = self.learner.optimiser(trained.values())
        table, real = subsets.padded()
        spans, held = self.minibatches(table.shape[1]), self.held(subsets)
        shares = self._shares(real, spans)
        size = torch.as_tensor(subsets.sizes, device=self.device)
        total = torch.zeros((), device=self.device)
        # One minibatch has no order to speak of, unless something random is laid over it.
        reshuffle = len(spans) > 1 or bool(layers) or bool(self.probe.obstacle)
        with seeded(self.seed) if self.probe.obstacle else nullcontext():
            for epoch in range(self.learner.epochs):
                if self.probe.obstacle:
                    torch.manual_seed(int(keys[0]) + epoch)
                if reshuffle or not epoch:
                    rows = torch.as_tensor(self.shuffled(table, real, epoch), device=self.device)
                for step, (span, share) in enumerate(zip(spans, shares, strict=True)):
                    if reshuffle or not epoch:
                        batch = rows[:, span]
                        X = self.X.index_select(0, batch.flatten()).unflatten(0, batch.shape)
                        y = self.y[batch]
                    begin_step(layers, epoch * len(spans) + step)
                    outputs = forward(model, state, X, shared=False)
                    # No model shares a parameter, so the sum's gradient is each model's own.
                    loss = self.learner.objective(outputs, y, share, held, size, state, self.shape)
                    optimiser.zero_grad()
                    (summed := loss.sum()).backward()
                    optimiser.step()
                    total += summed.detach()
        if not total.isfinite():
            raise diverged()
        return {name: tensor.detach() for name, tensor in state.items()}

    def _shares(self, real: Array, spans: Sequence[slice]) -> list[torch.Tensor]:
        weights = torch.as_tensor(real, dtype=self.dtype, device=self.device)
        return [weights[:, span] / weights[:, span].sum(1, keepdim=True) for span in spans]


@cache
def _say_once(message: str) -> None:
    logging.getLogger("dataworth").warning(message)
