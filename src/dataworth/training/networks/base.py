"""What the two network trainers share, so that they fit the very same models."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from dataworth.arrays import Array, Floats, Ints
from dataworth.costs import GPU_SPEED, Networks
from dataworth.data.dataset import Rows
from dataworth.data.devices import full_precision
from dataworth.errors import FitError
from dataworth.games import Subsets
from dataworth.training.contract import Predictor, SubsetTrainer
from dataworth.training.effects.networks import NetworkReader
from dataworth.training.networks.probe import probe
from dataworth.training.networks.shape import Shape, TorchLearner, as_outputs, seeded

State = dict[str, Tensor]  # parameters and buffers by name, with one slice for each model
MAX_CPU_ACTIVATIONS = 2**22  # numbers made in one scoring pass, so that each layer's stay in cache


class NetworkTrainer(SubsetTrainer):
    dtype = torch.float32

    def __init__(
        self, learner: TorchLearner, pool: Rows, classes: int, device: torch.device, seed: int
    ) -> None:
        super().__init__(pool, classes, device)
        self.learner, self.seed, self.shape = learner, seed, Shape.of(pool, classes)
        self.X = torch.tensor(pool.X, dtype=self.dtype, device=device)
        self.y = torch.tensor(pool.y, dtype=None if classes else self.dtype, device=device)
        self.weights = None if pool.weights is None else self.X.new_tensor(pool.weights)
        self.initial = self._initial()
        self.probe = probe(self.initial, self.X, self.shape)

    def _initial(self) -> nn.Module:
        with torch.device("cpu"):  # so that a seed gives the same weights on any device
            return self.learner.initial(self.shape, self.seed).to(self.device, self.dtype)

    def reseeded(self, seed: int) -> "NetworkTrainer":
        other = object.__new__(type(self))
        vars(other).update(vars(self), seed=seed)
        vars(other).pop("row_keys", None)
        other.initial = other._initial()
        return other

    @abstractmethod
    def fit(self, subsets: Subsets) -> State:
        """The trained models of one chunk."""

    @full_precision()
    def models(self, subsets: Subsets) -> list[nn.Module]:
        """A model of each subset, in evaluation mode. `as_outputs` shapes what they give."""
        models = [deepcopy(self.initial).eval() for _ in subsets]
        for chunk in self.chunks(subsets.sizes):
            with torch.enable_grad():
                state = self.fit(subsets.take(chunk))
            for place, which in enumerate(chunk):
                own = {name: tensor[place] for name, tensor in state.items()}
                models[which].load_state_dict(own, strict=False)
        return models

    def model(self, rows: Array) -> nn.Module:
        return self.models(Subsets.of([rows], len(self.pool)))[0]

    def effects(self, scored: Rows) -> NetworkReader:
        return NetworkReader(self, scored)

    @cached_property
    def row_keys(self) -> Ints:
        return np.random.default_rng([self.seed, 2]).integers(2**62, size=len(self.pool))

    def keys(self, subsets: Subsets) -> Ints:
        """A number for each subset, whatever the order of its rows. It seeds dropout."""
        return np.add.reduceat(self.row_keys[subsets.rows] % 2**31, subsets.starts[:-1]) % 2**31

    def shuffled(self, rows: Ints, real: Array, epoch: int) -> Ints:
        """Padded (B, s) rows in this epoch's order, which is one order of the whole pool.

        Neighbouring subsets so get nearly the same minibatches, and differ by less noise.
        """
        # An odd multiplier for each epoch scrambles the rows' random keys afresh.
        odd = np.uint64(np.random.default_rng([self.seed, 3, epoch]).integers(2**62) * 2 + 1)
        priority = (self.row_keys[rows].view(np.uint64) * odd) >> np.uint64(1)
        priority[~real] = 2**63
        return np.take_along_axis(rows, priority.argsort(1), 1)

    def minibatches(self, size: int) -> list[slice]:
        starts = list(range(0, size, self.learner.batch_size))
        if self.probe.mixes_rows and len(starts) > 1 and starts[-1] == size - 1:
            starts.pop()  # batch norm cannot train on one row, so that row joins the batch before
        return [slice(a, b) for a, b in zip(starts, [*starts[1:], size], strict=True)]

    def trainable(self, subsets: Subsets) -> Subsets:
        """A lone row is doubled for a model that cannot train on one."""
        if self.probe.mixes_rows and len(subsets.rows) == 1:
            return subsets.joined(subsets.rows)
        return subsets

    def masses(self, subsets: Subsets) -> Array:
        """(B,) each subset's number of rows, or their total weight."""
        if self.pool.weights is None:
            return subsets.sizes
        return np.add.reduceat(self.pool.weights[subsets.rows], subsets.starts[:-1])

    def class_mask(self, subsets: Subsets) -> Tensor:
        """(B, classes) which classes each subset has."""
        labels = self.pool.y if self.classes else np.zeros(len(self.pool), np.int64)
        return torch.as_tensor(subsets.counts(labels, self.classes or 1) > 0, device=self.device)

    def work(self, rows: Array | float, passes: float) -> Floats:
        """Modelled core-seconds to push `rows` through the model: 1 pass scores, 3 train."""
        arithmetic = Networks.flops * self.probe.flops / 36e9
        each = arithmetic + Networks.activation * self.probe.activations * passes
        return np.asarray(passes * each * rows) / (1 if self.device.type == "cpu" else GPU_SPEED)

    def steps(self, sizes: Array) -> Array:
        return self.learner.epochs * np.ceil(sizes / self.learner.batch_size)

    def predictor(self, X: Array, needs: str = "scores") -> Predictor:
        scored = torch.tensor(X, dtype=self.dtype, device=self.device)

        def predict(subsets: Subsets) -> Iterator[Tensor]:
            with torch.inference_mode(False), torch.enable_grad():
                state = self.fit(subsets)
            yield from self.outputs(state, scored)

        return predict

    def outputs(self, state: State, X: Tensor) -> Iterator[Tensor]:
        """Tiles (b, K, m) of what the trained models give for the m rows of `X`."""
        model, activations = deepcopy(self.initial).eval(), max(self.probe.activations, 1)
        room = MAX_CPU_ACTIVATIONS * (1 if self.device.type == "cpu" else 64) * self.share
        # As many rows as fit come first, then as many models as fit with them.
        rows = int(np.clip(room // activations, 1, len(X)))
        models = max(1, int(room // (rows * activations)))
        for start in range(0, len(next(iter(state.values()))), models):
            part = {name: t[start : start + models] for name, t in state.items()}
            # Some models draw random numbers even when they predict.
            with seeded(self.seed) if self.probe.obstacle else nullcontext():
                outputs = torch.cat(
                    [forward(model, part, x, shared=True) for x in X.split(rows)], 1
                )
            if not outputs.isfinite().all():
                raise diverged()
            yield outputs.mT.contiguous()


def forward(model: nn.Module, state: State, X: Tensor, shared: bool) -> Tensor:
    """(B, rows, K) outputs of a stack of models, on shared rows or on each one's own."""

    def one(model_state: State, rows: Tensor) -> Tensor:
        return as_outputs(functional_call(model, model_state, rows))

    if len(next(iter(state.values()))) > 1:
        return vmap(one, (0, None if shared else 0))(state, X)
    model_state = {name: tensor[0] for name, tensor in state.items()}
    return one(model_state, X if shared else X[0])[None]


def diverged() -> FitError:
    return FitError(
        "The learner's loss became NaN or infinite: lower learner.lr, or scale the features."
    )
