"""Trains many subsets at once: `torch.func.vmap` over stacked parameters."""

import itertools
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dataworth.arrays import Array, Floats, Ints
from dataworth.costs import GPU_SPEED, Networks
from dataworth.data.devices import warn_once
from dataworth.games import Subsets
from dataworth.training.contract import chunk_by_size
from dataworth.training.networks.base import NetworkTrainer, State, diverged, forward
from dataworth.training.networks.dropout import begin_step, dropouts
from dataworth.training.networks.shape import seeded

MAX_CPU_CELLS = (
    2**22
)  # numbers in one chunk: more would hide little more of the Python, and miss cache
MAX_CHUNK_SECONDS = 3.0


class StackedTrainer(NetworkTrainer):
    """All models of a chunk step together, on minibatches padded with rows of weight zero.

    Larger subsets take more steps and come first, so the stack shrinks from its end.
    """

    @property
    def parallel(self) -> bool:
        return not self.probe.obstacle  # such a model may use torch's one global generator

    @cached_property
    def capacity(self) -> float:
        """Numbers that a chunk may hold. 0 means one model at a time."""
        if self.probe.obstacle:
            warn_once(f"Training one subset at a time, because {self.probe.obstacle}.")
            return 0
        if not self.learns:  # so that its outputs are the initial model's to the last bit
            return 0
        if self.device.type == "cuda":
            return torch.cuda.get_device_properties(self.device).total_memory / 24
        return 0 if self.probe.convolves else MAX_CPU_CELLS  # vmap's grouped convolutions are slow

    def _cells(self, sizes: Array) -> Array:
        rows = np.minimum(sizes, self.learner.batch_size)
        return 4 * self.probe.parameters + rows * (2 * self.probe.activations + self.X[0].numel())

    def modelled_cost(self, sizes: Array, scored: int) -> Floats:
        on_cpu = self.device.type == "cpu"
        alone = self.probe.obstacle or (on_cpu and self.probe.convolves)
        cores = 1 if on_cpu else GPU_SPEED
        stacked = 1 if alone else np.maximum(1, MAX_CPU_CELLS / self._cells(sizes)) * cores
        python = Networks.layer_step * (self.probe.layers + 4) / stacked
        step = python + Networks.parameter_step * self.probe.parameters / cores
        training = self.work(self.learner.epochs * sizes, 3) + self.steps(sizes) * step
        return training + self.work(scored, 1)

    @property
    def overhead(self) -> float:
        steps = self.steps(np.array(len(self.pool)))
        python = steps * Networks.layer_step * (self.probe.layers + 4)
        return float(python) if self.capacity else 0.0

    def chunks(self, sizes: Ints) -> list[Ints]:
        room = self.capacity * self.share
        # A chunk ends within seconds, for checkpoints' sake, unless its steps alone take longer.
        longest = max(MAX_CHUNK_SECONDS, 3 * self.overhead)
        chunks = []
        for chunk in chunk_by_size(sizes, self._cells, room, room / 4):
            part = np.cumsum(self.cost(sizes[chunk], 0)) // longest
            chunks += np.split(chunk, np.flatnonzero(np.diff(part)) + 1)
        return chunks

    def fit(self, subsets: Subsets) -> State:
        """For subsets in falling size."""
        subsets = self.trainable(subsets)
        model, has_class = self.to_train(), self.class_mask(subsets)
        layers, size = dropouts(model), torch.as_tensor(self.masses(subsets), device=self.device)
        size = size.to(self.dtype) if size.is_floating_point() else size
        final, learnt = self._stacked(model, subsets)
        state, optimiser = self._first(len(subsets), final, learnt, None)
        total = torch.zeros((), device=self.device)
        with seeded(self.seed) if self.probe.obstacle else nullcontext():
            for step, (X, y, share) in enumerate(self._minibatches(subsets, bool(layers))):
                if len(X) < len(state[learnt[0]]):
                    state, optimiser = self._first(len(X), final, learnt, optimiser)
                begin_step(layers, step)
                outputs = forward(model, state, X, shared=False)
                known = has_class[: len(X)], size[: len(X)], state, self.shape
                # No model shares a parameter, so the sum's gradient is each model's own.
                loss = self.learner.objective(outputs, y, share, *known).sum()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.detach()
        if not total.isfinite():
            raise diverged()
        return final

    def _stacked(self, model: nn.Module, subsets: Subsets) -> tuple[State, list[str]]:
        """Every model's starting state, and the names of the parameters that learn."""
        learnt = [name for name, p in model.named_parameters() if p.requires_grad]
        state = {n: p.detach().expand(len(subsets), *p.shape) for n, p in model.named_parameters()}
        state |= {name: state[name].clone(memory_format=torch.contiguous_format) for name in learnt}
        if self.probe.obstacle:  # the model is alone, and its buffers are its own to change
            state |= {name: buffer[None] for name, buffer in model.named_buffers()}
        keys = torch.as_tensor(self.keys(subsets), device=self.device)
        return state | {f"{name}.key": keys for name in dropouts(model)}, learnt

    def _first(
        self, count: int, final: State, learnt: list[str], earlier: Optimizer | None
    ) -> tuple[State, Optimizer]:
        """Views of the first `count` models, and an optimiser that goes on where `earlier` was."""
        state = {name: tensor[:count] for name, tensor in final.items()}
        state |= {name: state[name].detach().requires_grad_() for name in learnt}
        optimiser = self.learner.optimiser([state[name] for name in learnt])
        if earlier is not None:
            for name, old in zip(learnt, earlier.param_groups[0]["params"], strict=True):
                moments = earlier.state[old].items()
                optimiser.state[state[name]] = {k: t[:count] if t.ndim else t for k, t in moments}
        return state, optimiser

    def _minibatches(self, subsets: Subsets, dropout: bool) -> Iterator[tuple[Tensor, ...]]:
        """Each step's X, y and rows' shares of the loss, for the models that still train."""
        steps = self.steps(subsets.sizes)
        # One minibatch has no order to speak of, unless something random is laid over it.
        fixed = steps[0] == self.learner.epochs and not dropout and not self.probe.obstacle
        groups = np.split(np.arange(len(steps)), np.flatnonzero(np.diff(steps)) + 1)
        streams = [self._rows(subsets.take(group)) for group in groups]
        mean_weights = self.X.new_tensor(self.masses(subsets) / subsets.sizes)[:, None]
        for step in itertools.zip_longest(*streams):
            parts = [part for part in step if part is not None]
            rows = np.full((sum(map(len, parts)), max(part.shape[1] for part in parts)), -1)
            for part, start in zip(parts, np.cumsum([0, *map(len, parts)]), strict=False):
                rows[start : start + len(part), : part.shape[1]] = part
            real = torch.as_tensor(rows >= 0, dtype=self.dtype, device=self.device)
            index = torch.as_tensor(rows.clip(0), device=self.device)
            X = self.X.index_select(0, index.flatten()).unflatten(0, index.shape)
            share = real / real.sum(1, keepdim=True)
            if self.weights is not None:
                share = share * self.weights[index] / mean_weights[: len(index)]
            batch = X, self.y[index], share
            yield from itertools.repeat(batch, self.learner.epochs if fixed else 1)
            if fixed:
                return

    def _rows(self, group: Subsets) -> Iterator[Ints]:
        """Each step's (b, rows), with -1 for padding, for subsets with equally many steps."""
        table, real = group.padded()
        for epoch in range(self.learner.epochs):
            if self.probe.obstacle:
                torch.manual_seed(int(self.keys(group)[0]) + epoch)
            rows = np.where(real, self.shuffled(table, real, epoch), -1)
            yield from (rows[:, span] for span in self.minibatches(table.shape[1]))
