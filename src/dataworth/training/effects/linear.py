"""Effects in a linear model. The other rows answer by one Newton step, and the row's own loss is
followed exactly. For ridge that is the refit itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from dataworth.arrays import Array, Floats, Ints
from dataworth.costs import LinearEffects, Scoring
from dataworth.data.dataset import Rows
from dataworth.games import Subsets
from dataworth.training.effects.base import Fit, Reader
from dataworth.training.effects.expansion import GRID, Expansion, expand, margins, probabilities
from dataworth.training.effects.posterior import Features, Posterior, quadratic, times, transposed
from dataworth.training.lacking import with_lacking
from dataworth.training.metrics import Metric, Targets

if TYPE_CHECKING:
    from dataworth.training.convex.trainer import ConvexTrainer

SMALL = 120  # rows, below which one more can move a model too far for an expansion
# The changed models of a small subset are compared on this many scored rows for each of its own,
# but from and to these many.
ROWS_PER_ROW, MIN_SAMPLED, MAX_SAMPLED = 5, 128, 512
MAX_TABLE = 2**22  # outputs of all those models, past which fewer subsets count as small
MAX_FORM_WORK = 2e9  # multiplications for all rows' variances, which limits the axes
BLOCK = 2**19  # numbers made for one block of pool rows, which stay in the cache
BLUR = 0.28  # of an output's posterior spread
MIN_SLACK = 0.02  # 1 - leverage, for a row on which its model rests alone


@dataclass(frozen=True)
class Design:
    """The features of the pool and of the scored rows, and the (n,) weights of the losses."""

    X: Features
    Z: Features
    y: Tensor
    weights: Tensor
    classes: int
    free_intercept: bool  # otherwise its feature is in `X`


class LinearFit(Fit):
    def __init__(self, design: Design, rows: Ints, fitted: Tensor, outputs: Tensor) -> None:
        """`fitted` and `outputs` are the model's on the pool and on the scored rows."""
        self.design, self.size, self.fitted, self.outputs = design, len(rows), fitted, outputs
        index = torch.as_tensor(rows, device=fitted.device)
        self.present = torch.zeros_like(design.y, dtype=torch.bool).index_fill_(0, index, True)
        free, own = fitted.new_ones(len(fitted)), fitted[:, index]
        if design.classes:
            self.counts = design.y[index].bincount(minlength=design.classes).cpu().numpy()
            if not self.counts.all():
                free = fitted.new_tensor(self.counts > 0) if design.classes > 2 else 0 * free
            if not self.counts.all() and design.classes > 2:
                own, self.outputs = (self._entering(x, free) for x in (own, outputs))
                others = self._entering(fitted, free) - 30 * (1 - free[:, None])
                self.fitted = others.scatter_add_(0, design.y[None], 30 - 30 * free[design.y][None])
        self.posterior = Posterior(
            design.X[rows],
            design.weights[index],
            probabilities(own) if design.classes else None,
            free if design.free_intercept else None,
            max_axes(*fitted.shape),
        )

    def _entering(self, outputs: Tensor, has_class: Tensor) -> Tensor:
        """A class that the subset lacks starts from the probability that one row would give it."""
        lacking = has_class[:, None] == 0
        level = outputs.masked_fill(lacking, -torch.inf).logsumexp(0)
        return torch.where(lacking, level - np.log(self.size + 1), outputs)

    def first_order(self, slopes: Tensor) -> Tensor:
        """(n,) influence functions: `on_sum` for a small change of each row's weight."""
        moved = self._response(slopes, 1e-7)
        return (self._pulls(slice(None), torch.zeros_like(moved)) * moved).sum(0)

    def on_sum(self, slopes: Tensor) -> Tensor:
        moved = self._response(slopes)
        return torch.cat([(pulls * moved[:, rows]).sum(0) for rows, *_, pulls in self._blocks(0)])

    def on_each(self, slopes: Tensor) -> Tensor:
        covariances = self.posterior.covariances(self.design.Z[: slopes.shape[1]])
        parts = (
            (covariances(X, along) * slopes).mul_(pulls.T[..., None]).sum(1)
            for _, X, along, _, pulls in self._blocks(slopes.numel())
        )
        return torch.cat(list(parts)).T

    def on_metric(self, metric: Metric, targets: Targets, rng: np.random.Generator) -> Tensor:
        n, K = self.fitted.shape[::-1]
        if self.design.classes and self.size < small_size(n, K):
            once = self.size == n  # so sampling would not average out
            count = len(targets.y) if once else int(sampled_rows(np.array(self.size)))
            return self._by_scoring(metric, targets, _sample(metric, targets, count, rng))
        scored = _sample(metric, targets, int(expanded_rows(np.array(self.size), K)), rng)
        along, remainders = self.posterior.coordinates(self.design.Z[scored])
        spread = float(self.posterior.variance(along, remainders).median().sqrt())
        blur = BLUR * spread * (2 if K > 1 else 1) ** 0.5 + 1e-6
        expansion = expand(metric, self.outputs[:, scored], targets[scored], blur)
        return self._by_expansion(expansion, scored, along, remainders)

    def _by_scoring(self, metric: Metric, targets: Targets, scored: Ints) -> Tensor:
        """Each changed model's metric, on some of the scored rows."""
        Z, outputs, targets = self.design.Z[scored], self.outputs[:, scored], targets[scored]
        covariances, utilities = self.posterior.covariances(Z), []
        signs = 1 - 2 * self.present.to(outputs)
        for rows, X, along, _, pulls in self._blocks(outputs.numel()):
            table = covariances(X, along)
            changed = torch.addcmul(outputs, table, (pulls * signs[rows]).T[..., None], out=table)
            if not self.counts.all() and self.design.free_intercept:
                slopes = margins(self.fitted[:, rows], self.design.y[rows])[1]
                misses = pulls.abs().amax(0) / self.design.weights[rows].clamp(min=1e-12)
                own = slopes if len(slopes) == 1 else slopes > 0
                changed += (own * self._entry_level(rows, misses)).T[..., None]
            utilities.append(metric.score(self._by_the_rules(changed, rows), targets))
        before = with_lacking(outputs[None].clone(), self.counts[None])
        return signs * (torch.cat(utilities) - metric.score(before, targets))

    def _entry_level(self, rows: slice, misses: Tensor) -> Tensor:
        """(rows,) A new class's intercept falls until the subset's rows give it, all together, the
        probability that its one row still misses.
        """
        entering = misses.new_tensor(self.counts == 0)[self.design.y[rows]]
        return entering * misses.clamp(min=1e-6).log()

    def _by_the_rules(self, changed: Tensor, rows: slice) -> Tensor:
        """The classes that the subset lacks once each of these rows has joined or left."""
        if self.design.classes == 2 or self.counts.min() > 1:
            return changed
        steps = 1 - 2 * self.present[rows].cpu().numpy()[:, None]
        members = np.eye(self.design.classes, dtype=np.int64)[self.design.y[rows].cpu().numpy()]
        counts = self.counts + steps * members
        return with_lacking(changed, counts + (counts.sum(1, keepdims=True) == 0))

    def _by_expansion(
        self, expansion: Expansion, scored: Ints, Z_along: Tensor, Z_remainders: Tensor
    ) -> Tensor:
        posterior, effects = self.posterior, []
        moved = self._response(expansion.slopes, scored=scored)
        bends = posterior.blocks @ expansion.between(Z_along) @ posterior.blocks
        # Directions with no axis are taken to bend the metric alike.
        other = expansion.bends @ Z_remainders * posterior.other_variance.square()
        other /= max(posterior.others, 1)
        halves = (0.5 - self.present.to(moved)) * posterior.coupling
        for rows, _, along, remainders, pulls in self._blocks(0):
            second = torch.addr(quadratic(bends, along), other, remainders)
            second = second.mul_(pulls).mul_(halves[rows])
            effects.append(second.add_(moved[:, rows]).mul_(pulls).sum(0))
        return torch.cat(effects)

    def _response(
        self, slopes: Tensor, tolerance: float = 0.05, scored: Ints | slice = slice(None)
    ) -> Tensor:
        """(K, n) how far the sum moves under a unit pull on each output of each pool row."""
        posterior = self.posterior
        gradient = posterior.gradient(transposed(self.design.Z[scored]), slopes)
        return posterior.outputs(self.design.X, posterior.solve(gradient, tolerance))

    def _blocks(self, width: int) -> Iterator[tuple[slice, Features, Tensor, Tensor, Tensor]]:
        """Pool rows, their features, their `coordinates` and their pulls."""
        K, n = self.fitted.shape
        step = max(BLOCK // max(width, K * self.posterior.blocks.shape[1]), 256)
        for rows in (slice(start, start + step) for start in range(0, n, step)):
            along, remainders = self.posterior.coordinates(X := self.design.X[rows])
            pulls = self._pulls(rows, self.posterior.variance(along, remainders))
            yield rows, X, along, remainders, pulls

    def _pulls(self, rows: slice, variances: Tensor) -> Tensor:
        """(K, rows). With a row, the coefficients differ by H^-1 times its features times these."""
        y, weights, present = self.design.y[rows], self.design.weights[rows], self.present[rows]
        if not self.design.classes:
            leverage = weights * variances
            slack = torch.where(present, 1 - leverage, 1 + leverage).clamp_(min=1e-6)
            return weights * (y - self.fitted[:, rows]) / slack
        margin, slopes = margins(self.fitted[:, rows], y)
        reach = (slopes.square() * variances).sum(0).mul_(weights).clamp_(min=1e-12)
        if not self.counts.all() and self.design.free_intercept:  # see `_entry_level`
            for share in (0.5, 0.7):
                level = self._entry_level(rows, _miss_once_added(margin, reach))
                margin = torch.lerp(margin, margins(self.fitted[:, rows], y)[0] + level, share)
        miss = (-margin).sigmoid_()
        removed = miss / (1 - reach * miss * (1 - miss)).clamp_(min=MIN_SLACK)
        return slopes * (weights * torch.where(present, removed, _miss_once_added(margin, reach)))


def _miss_once_added(margin: Tensor, reach: Tensor) -> Tensor:
    """The p of p = sigmoid(-margin - reach * p): Newton's method on its logarithm, from above."""
    margin = margin.clamp(max=30)
    rise = torch.minimum(reach * (-margin).sigmoid_(), (-margin).clamp_(min=0) + reach.log1p())
    for _ in range(3):
        after = margin + rise
        excess = (rise / reach).log_().add_(softplus(after))
        rise *= excess.div_(after.sigmoid_().mul_(rise).add_(1)).neg_().exp_()
    return rise.div_(reach)


def max_axes(outputs: int, n: int) -> int:
    return int(np.clip((MAX_FORM_WORK / (outputs * n)) ** 0.5, 128 / outputs**0.5 + 16, 800))


def sampled_rows(sizes: Array) -> Array:
    return np.clip(ROWS_PER_ROW * sizes, MIN_SAMPLED, MAX_SAMPLED)


def expanded_rows(sizes: Array, outputs: int) -> Array:
    """Scored rows for an expansion: so many that their noise is small beside the subset's own."""
    return np.minimum(np.maximum(4000, 8 * sizes), 2**26 // (outputs * GRID))


def small_size(n: int, outputs: int) -> float:
    """Subsets under this size have each changed model scored."""
    share = MAX_TABLE / (n * outputs * MAX_SAMPLED)
    return SMALL * min(share, 1) if outputs > 20 else np.clip(SMALL * share, 24, SMALL)


def _sample(metric: Metric, targets: Targets, count: int, rng: np.random.Generator) -> Ints:
    """About `count` scored rows, with the classes in their own shares unless the metric is blind
    to those.
    """
    y = targets.y.cpu().numpy()
    if len(y) <= 1.25 * count:
        return np.arange(len(y))
    if not targets.classes:
        return rng.choice(len(y), count, replace=False)
    sizes = np.bincount(y)
    if metric.class_balanced and not metric.of_one_class:
        counts = np.full(len(sizes), -(-count // np.count_nonzero(sizes)))
    else:
        ends = np.append(0, sizes.cumsum()) * count / len(y)
        counts = np.diff(np.floor(ends + rng.random())).astype(int)
        counts = np.maximum(counts, metric.class_balanced)
    members = (np.flatnonzero(y == label) for label in range(len(sizes)))
    return np.concatenate(
        [rng.choice(own, min(k, len(own)), False) for own, k in zip(members, counts, strict=True)]
    )


class LinearReader(Reader):
    weights = "shapley"
    fits_one_class = True

    def __init__(self, trainer: "ConvexTrainer", scored: Rows, dtype: torch.dtype | None = None):
        self.trainer, self.scored, self.dtype = trainer, scored, dtype

    @cached_property
    def design(self) -> Design:
        """In the pool's own basis, which has no more axes than rows."""
        pool, dtype = self.trainer.prepared, self.dtype or self.trainer.prepared.dtype
        free = pool.loss.free_intercept
        parts = pool.X.mT, pool.scored(self.scored.X)
        X, Z = (pool.plain(part, pool.r - free, dtype) for part in parts)
        y = torch.tensor(self.trainer.pool.y, device=pool.device)
        weights = pool.weighed(torch.full_like(y, pool.weight, dtype=dtype))
        return Design(X, Z, y if pool.classes else y.to(dtype), weights, pool.classes, free)

    def prepared(self) -> Self:
        _ = self.design
        return self

    def fits(self, subsets: Subsets) -> Iterator[LinearFit]:
        design, pool = self.design, self.trainer.prepared
        solutions = self.trainer.solutions(subsets).to(design.weights)
        for rows, theta in zip(subsets, solutions, strict=True):
            offset = theta[:, -1:] * pool.intercept + pool.shift if design.free_intercept else 0
            coefficients = theta[:, : design.X.shape[1]].T
            outputs = (times(X, coefficients).T + offset for X in (design.X, design.Z))
            yield LinearFit(design, rows, *outputs)

    def cost(self, sizes: Array, metric: Metric) -> Floats:
        costs = self.trainer.costs
        shape = costs.n, len(self.scored), costs.r, getattr(costs, "entries", None)
        return reading_cost(sizes, metric, self.trainer.classes, *shape)


def reading_cost(
    sizes: Array, metric: Metric, classes: int, n: int, m: int, r: int, entries: float | None
) -> Floats:
    """For n pool rows and m scored ones, with r features, of which sparse ones store `entries`."""
    unit, K = LinearEffects, classes if classes > 2 else 1
    row = unit.product * r if entries is None else unit.entry * entries  # times one direction
    own_axes = (entries is None) & (r <= np.minimum(max_axes(K, n), 3 * sizes + 32))
    axes = np.where(own_axes, r, np.minimum(sizes, max_axes(K, n)))
    forms = K * unit.product * axes**2
    each = ~own_axes * row * axes + forms + K * (unit.output + row)
    scoring = K * (unit.product * axes + unit.table + metric.sorts * Scoring.sort / 2)
    table = n * np.minimum(sampled_rows(sizes), m) * (scoring + ~own_axes * row)
    grid = metric.sorts * K * GRID * unit.level
    expansion = n * forms + np.minimum(m, expanded_rows(sizes, K)) * (2 * each + grid)
    small = bool(classes) & (sizes < small_size(n, K))
    solving = 4 * unit.product * axes**2 * (K * axes + ~own_axes * r)
    return unit.subset + (n + 3 * sizes) * each + solving + np.where(small, table, expansion)
