"""What the two network trainers share, so that they fit the very same models."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.costs import GPU_SPEED, Networks
from dataworth.data.dataset import Rows
from dataworth.data.devices import full_precision
from dataworth.data.streamed import Streamed
from dataworth.errors import FitError
from dataworth.games import Subsets
from dataworth.training.contract import Predictor, SubsetTrainer
from dataworth.training.effects.base import Reader
from dataworth.training.effects.networks import NetworkReader
from dataworth.training.networks.batches import Batch, Batches, batch_of, scores
from dataworth.training.networks.frozen import FrozenReader
from dataworth.training.networks.probe import PROBE_ROWS, probe
from dataworth.training.networks.shape import Shape, TorchLearner, as_outputs, seeded

State = dict[str, Tensor]  # parameters and buffers by name, with one slice for each model
READ_ROW, READ_CELL = 1e-4, 2e-8  # a guess at the seconds that a user's Dataset takes
MAX_KEPT_CELLS = 2**24  # of streamed rows that are read once for all the models scored on them
MAX_CPU_ACTIVATIONS = 2**22  # numbers made in one scoring pass, so that each layer's stay in cache


class NetworkTrainer(SubsetTrainer):
    dtype = torch.float32

    def __init__(
        self, learner: TorchLearner, pool: Rows, classes: int, device: torch.device, seed: int
    ) -> None:
        super().__init__(pool, classes, device)
        self.learner, self.seed, self.shape = learner, seed, Shape.of(pool, classes)
        self.y = torch.tensor(pool.y, dtype=None if classes else self.dtype, device=device)
        self.weights = (
            None
            if pool.weights is None
            else torch.tensor(pool.weights, dtype=self.dtype, device=device)
        )
        self.initial = self._initial()
        tried = np.arange(PROBE_ROWS) * (len(pool) - 1) // (PROBE_ROWS - 1)
        self.probe = probe(
            self.initial, batch_of(pool, tried, device, None, self.dtype), self.shape
        )
        self.is_pretrained = learner.is_pretrained
        unlabelled = self.shape.streamed and pool.X.label is None
        self.starts_as_model = self.is_pretrained or unlabelled
        self.scores_singly = unlabelled and not hasattr(self.initial, "row_losses")
        if not self.shape.streamed:
            self.X = torch.tensor(pool.X, dtype=self.dtype, device=device)

    @property
    def learns(self) -> bool:
        """False if its learning rate is 0."""
        return self.learner.lr > 0

    @property
    def description(self) -> str:
        """How it trains, for a run's record."""
        optimiser = self.learner.optimiser([torch.zeros(1, requires_grad=True)])
        return self._described(f"{type(optimiser).__name__} at lr {self.learner.lr:g}")

    def _described(self, *how: str) -> str:
        epochs, size = self.learner.epochs, self.learner.batch_size
        start = ["from pretrained weights"] * self.is_pretrained
        return ", ".join([*how, f"{epochs} epochs", f"batches of {size}", *start])

    def to_train(self) -> nn.Module:
        """A copy of the initial model. As under Lightning, parts that the user put in evaluation
        mode stay so. One that cannot learn stays so as a whole, with batch norm's statistics.
        """
        model = deepcopy(self.initial)
        return model if model.training and self.learns else model.train(self.learns)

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

    def effects(self, scored: Rows) -> Reader:
        return NetworkReader(self, scored) if self.learns else FrozenReader(self, scored)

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
        """(B, classes) which classes each subset has. A pretrained model keeps them all."""
        labels = self.pool.y if self.classes else np.zeros(len(self.pool), np.int64)
        counts = self.known_classes(subsets.counts(labels, self.classes or 1))
        return torch.as_tensor(counts > 0, device=self.device)

    def work(self, rows: Array | float, passes: float) -> Floats:
        """Modelled core-seconds to push `rows` through the model: 1 pass scores, 3 train."""
        arithmetic = Networks.flops * self.probe.flops / 36e9
        each = arithmetic + Networks.activation * self.probe.activations * passes
        reading = self.shape.streamed * (READ_ROW + READ_CELL * math.prod(self.shape.features))
        if passes != 3 and self.scores_singly:
            reading += passes * Networks.layer_step * (self.probe.layers + 4)
        speed = 1 if self.device.type == "cpu" else GPU_SPEED
        return np.asarray(passes * each * rows) / speed + reading * rows

    def steps(self, sizes: Array) -> Array:
        return self.learner.epochs * np.ceil(sizes / self.learner.batch_size)

    def predictor(self, X: Matrix, needs: str = "scores") -> Predictor:
        scored = self.placed(X)

        def predict(subsets: Subsets) -> Iterator[Tensor]:
            with torch.inference_mode(False), torch.enable_grad():
                state = self.fit(subsets)
            yield from self.outputs(state, scored)

        return predict

    def placed(self, X: Matrix) -> Tensor | Iterable[Batch]:
        """Rows as `outputs` takes them."""
        if not isinstance(X, Streamed):
            return torch.tensor(X, dtype=self.dtype, device=self.device)
        batches = self.batches(Rows(X, np.zeros(len(X), self.pool.y.dtype)))
        return list(batches) if X.size <= MAX_KEPT_CELLS else batches

    def batches(self, rows: Rows) -> Batches:
        """For scoring: no larger than those that it trains on, unless the model is small."""
        small = min(MAX_CPU_ACTIVATIONS // max(self.probe.activations, 1), 256)
        size = max(small, self.learner.batch_size) * min(self.share, 1)
        return Batches(rows, max(int(size), 1), self.device, self.dtype)

    @full_precision()
    @torch.no_grad()
    def initial_outputs(self, X: Matrix) -> Tensor:
        state = {name: tensor[None] for name, tensor in self.initial.named_parameters()}
        return next(self.outputs(state, self.placed(X)))

    def outputs(self, state: State, X: Tensor | Iterable[Batch]) -> Iterator[Tensor]:
        """Tiles (b, K, m) of what the trained models give for the m rows that were `placed`."""
        for tile in self._tiles(state, X) if isinstance(X, Tensor) else self._streamed(state, X):
            if not tile.isfinite().all():
                raise diverged()
            yield tile.mT.contiguous()

    def _streamed(self, state: State, batches: Iterable[Batch]) -> Iterator[Tensor]:
        model = deepcopy(self.initial).eval()
        for place in range(len(next(iter(state.values())))):
            model.load_state_dict({name: t[place] for name, t in state.items()}, strict=False)
            with seeded(self.seed):
                tile = torch.cat([scores(model, batch) for batch in batches])
            yield tile[None]

    def _tiles(self, state: State, X: Tensor) -> Iterator[Tensor]:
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
            yield outputs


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
