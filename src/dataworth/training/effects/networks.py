"""Effects in a network, taken as kernel regression on the gradients of the rows' margins.

The training rows that the model still finds hard pin it down. A row's effect on an output is their
posterior covariance, over the row's own variance and a damping, times how far the row falls short
in the models that never saw it. The damping is whichever best predicts the batch's other models.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from dataworth.arrays import Array, Floats, Ints
from dataworth.costs import NetworkEffects
from dataworth.data.dataset import Rows
from dataworth.games import Subsets
from dataworth.training.effects.base import Fit, Reader
from dataworth.training.effects.expansion import margins
from dataworth.training.effects.gradients import SKETCH, Differentiated, Gradients
from dataworth.training.metrics import Metric

if TYPE_CHECKING:
    from dataworth.training.networks.base import NetworkTrainer

# Beside a kernel whose mean diagonal is 1. The longer a model trains, the less it wants.
DAMPINGS, USUAL_DAMPING = (0.01, 0.03, 0.1, 0.3, 1.0, 4.0), 3
OVERSHOOT, CLOSED = 1.5, 0.75  # in log-odds; the share of a shortfall that training makes up
PROBED_ROWS = 256  # scored rows on which the dampings are compared
MIN_ANCHORS, MAX_ANCHORS, MAX_KERNEL = 256, 1200, 2**25  # training rows in the regression; cells
BLOCK, MAX_KEPT_NUMBERS = 4096, 2**27  # pool rows at a time; gradients that stay in memory


@dataclass(frozen=True)
class Trained:
    """A model, its rows, and the margins of the pool's n rows and of the m scored ones."""

    model: Differentiated
    rows: Ints
    margins: Tensor
    slopes: Tensor  # (K, n) of those margins in the outputs
    outputs: Tensor  # (K, m)
    scored_margins: Tensor
    scored_slopes: Tensor


class NetworkFit(Fit):
    def __init__(self, reader: "NetworkReader", trained: Trained, unseen_margins: Tensor) -> None:
        """`unseen_margins` are the pool's in models that were not trained on them."""
        self.X, self.Z, self.trained, self.outputs = (
            reader.trainer.X,
            reader.Z,
            trained,
            trained.outputs,
        )
        hardness, self.shortfalls = _hardness(trained, unseen_margins, reader.trainer.classes)
        if (weights := reader.trainer.weights) is not None:
            weights = weights / weights[trained.rows].mean()
            hardness, self.shortfalls = (
                hardness * weights[trained.rows],
                self.shortfalls * weights.sqrt(),
            )
        chosen, self.roots = _anchors(hardness, anchor_count(len(self.X)))
        rows = torch.as_tensor(trained.rows, device=self.X.device)[chosen]
        self.anchors = trained.model.gradients(self.X[rows], trained.slopes[:, rows])
        self.unit = float(self.anchors.squared_norms().mean()) + 1e-30
        gram = self.anchors.products(self.anchors) * (self.roots[:, None] * self.roots / self.unit)
        self.spectrum, axes = torch.linalg.eigh(gram)
        self.axes = axes * (self.roots[:, None] / self.unit)
        self.own_weights = torch.zeros_like(self.shortfalls).index_put_((rows,), self.roots**2)
        self.kept: list[Gradients] = []
        self.dampings = self.X.new_tensor(DAMPINGS)

    def _pool(self) -> Iterator[Gradients]:
        if self.kept:
            yield from self.kept
            return
        small = len(self.X) * sum(a.shape[1] + b.shape[1] for a, b in self.anchors.factors)
        for X, slopes in zip(self.X.split(BLOCK), self.trained.slopes.split(BLOCK, 1), strict=True):
            yield (block := self.trained.model.gradients(X, slopes))
            self.kept += [block] * (small <= MAX_KEPT_NUMBERS)

    def calibrated(self, contrasts: Tensor, differences: Tensor) -> "NetworkFit":
        """Pairs of models differ by (pairs, n) `contrasts` in their rows, and by `differences` in
        the first scored rows' margins.
        """
        count = differences.shape[1]
        probes = self.trained.model.gradients(self.Z[:count], self.trained.scored_slopes[:, :count])
        parts = [(self._along(g), g.squared_norms(), g.products(probes)) for g in self._pool()]
        self.along, norms, kernel = map(torch.cat, zip(*parts, strict=True))
        inverses = 1 / (self.spectrum.clamp(min=0) + self.dampings[:, None])  # (dampings, anchors)
        variances = (norms / self.unit - inverses @ self.along.square().T).clamp_(min=0)
        # An anchor's variance already counts its own row, which its effect must not.
        resistance = variances * (1 - self.own_weights) + self.dampings[:, None]
        pulls = self.shortfalls / resistance.maximum(self.dampings[:, None] / 20)
        best = USUAL_DAMPING
        if len(contrasts):
            changes = pulls[:, None] * contrasts  # (dampings, pairs, n)
            undone = (changes @ self.along * inverses[:, None]) @ self._along(probes).T
            predicted = (changes @ kernel / self.unit - undone).flatten(1)
            best = int(torch.cosine_similarity(predicted, differences.view(1, -1)).argmax())
        # Heavy damping stands for a short training, in which steps are not that much smaller.
        self.inverses, self.pulls = inverses[best], pulls[best] * (1 + DAMPINGS[best]) ** 0.5
        return self

    def _along(self, gradients: Gradients) -> Tensor:
        return gradients.products(self.anchors) @ self.axes

    def on_sum(self, slopes: Tensor) -> Tensor:
        pairs = zip(self.Z.split(BLOCK), slopes.split(BLOCK, 1), strict=True)
        sums = (self.trained.model.gradients(*pair).summed() for pair in pairs)
        direction = [torch.stack(parts).sum(0) for parts in zip(*sums, strict=True)]
        prior = torch.cat([block.along(direction) for block in self._pool()]) / self.unit
        undone = self.along @ (self.anchors.along(direction) @ self.axes * self.inverses)
        return self.pulls * (prior - undone)

    def on_each(self, slopes: Tensor) -> Tensor:
        queries = self.trained.model.gradients(self.Z[: slopes.shape[1]], slopes)
        prior = torch.cat([queries.products(block) for block in self._pool()], 1) / self.unit
        return self.pulls * (prior - (self._along(queries) * self.inverses) @ self.along.T)


def _hardness(trained: Trained, unseen_margins: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """How much each training row holds the model, and how far each pool row would move it.

    Training lifts margins to a little above the level at which the loss is the mean training loss.
    """
    own = trained.margins[trained.rows]
    if not classes:  # a margin is the prediction less the target
        return torch.ones_like(own), -unseen_margins
    level = OVERSHOOT - (-own).sigmoid().mean().clamp(min=1e-6).log()
    return (level - own).sigmoid().clamp(min=1e-12), CLOSED * softplus(level - unseen_margins)


def _anchors(hardness: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """About `count` rows, drawn by their hardness, and the roots of the weights that make up for
    the others.
    """
    chances = hardness.double()
    for _ in range(8):
        chances = (chances * count / chances.sum()).clamp(max=1)
    chosen = torch.diff(chances.cumsum(0).round(), prepend=chances.new_zeros(1)).nonzero()[:, 0]
    return chosen, (hardness / chances).to(hardness)[chosen].sqrt()


def anchor_count(n: int) -> int:
    return int(np.clip(MAX_KERNEL // n, MIN_ANCHORS, MAX_ANCHORS))


class NetworkReader(Reader):
    def __init__(self, trainer: "NetworkTrainer", scored: Rows) -> None:
        self.trainer = trainer
        self.Z = torch.tensor(scored.X, dtype=trainer.dtype, device=trainer.device)
        self.y = torch.tensor(scored.y, device=trainer.device).to(trainer.y)

    def fits(self, subsets: Subsets) -> Iterator[Fit]:
        if not len(subsets):
            return
        models = self.trainer.models(subsets)
        batch = [self._trained(*pair) for pair in zip(models, subsets, strict=True)]
        present = self.Z.new_tensor(subsets.matrix.toarray()).clamp_(max=1)
        say = 1 - present + 1e-6  # a row that is in all models is judged by those
        unseen = (torch.stack([own.margins for own in batch]) * say).sum(0) / say.sum(0)
        probed = torch.stack([own.scored_margins[:PROBED_ROWS] for own in batch])
        pairs = np.arange(len(batch) // 2)
        for place, trained in enumerate(batch):
            first = 2 * (pairs[pairs != place // 2] if len(pairs) > 1 else pairs)
            contrasts = (table[first] - table[first + 1] for table in (present, probed))
            yield NetworkFit(self, trained, unseen).calibrated(*contrasts)

    def _trained(self, module: torch.nn.Module, rows: Ints) -> Trained:
        X = self.trainer.X
        model = Differentiated(module, X[:3])
        outputs, of_pool = model.outputs(self.Z), self._margins(model.outputs(X), self.trainer.y)
        return Trained(model, rows, *of_pool, outputs, *self._margins(outputs, self.y))

    def _margins(self, outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return margins(outputs, y) if self.trainer.classes else (outputs[0] - y, outputs * 0 + 1)

    def cost(self, sizes: Array, metric: Metric) -> Floats:
        trainer, unit, probe = self.trainer, NetworkEffects, self.trainer.probe
        n, anchors = len(trainer.pool), np.minimum(sizes, anchor_count(len(trainer.pool)))
        rows = n + anchors + len(self.Z) + min(len(self.Z), PROBED_ROWS)
        others = probe.parameters - probe.linear_parameters
        width = probe.linear_widths + min(others, SKETCH)
        products = (n + anchors) * (anchors + PROBED_ROWS) * width + anchors**2 * (n + 12 * anchors)
        passes = trainer.work(rows, 4 + 3 * bool(others)) + unit.parameter * rows * others
        return unit.subset + passes + unit.product * products
