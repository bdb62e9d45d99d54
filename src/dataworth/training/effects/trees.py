"""Effects in boosted trees and forests, with the splits held fixed.

A row pulls its leaf, and that reaches every scored row in the leaf. Slopes are summed by leaf
first, so the cost is linear in the rows.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.costs import TreeEffects
from dataworth.data.dataset import Rows
from dataworth.games import Subsets
from dataworth.training.effects.base import Fit, Reader
from dataworth.training.metrics import Metric

VOTE_PRIOR = 0.05  # added to each class's share of a forest's votes, whose logarithm must be finite
EPSILON = 1e-9


@dataclass(frozen=True)
class Leaves:
    """Where each row falls in each of T trees. A booster's trees take its outputs in turn."""

    pool: Array  # (T, n) leaf numbers from 0
    scored: Array  # (T, m)
    weights: Floats  # (n,) of the rows' losses
    rate: float = 0.0  # a booster's learning rate. 0 is a forest
    penalty: float = 0.0  # on the square of a booster's leaf values
    curvature: float = 1.0  # how many times the loss's own it takes
    bags: Array | None = None  # (T, s) how often each of a forest's trees drew each of its rows


class TreeFit(Fit):
    def __init__(self, leaves: Leaves, rows: Ints, y: Array, classes: int) -> None:
        self.leaves, self.rows, self.classes = leaves, rows, classes
        # (K, n) numbers, or whether each row has each class
        self.targets = np.eye(classes)[:, y] if classes > 2 else y[None].astype(np.float64)
        self.size = int(max(leaves.pool.max(), leaves.scored.max())) + 1

    @abstractmethod
    def _effects(self, slopes: Floats, scored: Array) -> Floats:
        """(n,) for the (K, q) slopes at scored rows with these (T, q) leaves."""

    def _slopes(self, slopes: Tensor) -> Floats:
        """In what the leaves add up to."""
        return slopes.numpy()

    def on_sum(self, slopes: Tensor) -> Tensor:
        return torch.from_numpy(self._effects(self._slopes(slopes), self.leaves.scored))

    def on_each(self, slopes: Tensor) -> Tensor:
        columns = zip(self._slopes(slopes).T, self.leaves.scored.T, strict=False)
        each = [self._effects(own[:, None], leaves[:, None]) for own, leaves in columns]
        return torch.from_numpy(np.stack(each))

    def _by_leaf(self, leaf: Array, terms: Floats) -> Array:
        return np.bincount(leaf, terms, self.size)


class BoosterFit(TreeFit):
    """The rounds are played again, by Newton steps on the log-loss or the squared error.

    What one round gets wrong, the later ones make up for. So the slopes are passed back through
    the training rows too, as in LeafInfluence (Sharchilev et al.).
    """

    def __init__(self, leaves: Leaves, rows: Ints, y: Array, classes: int) -> None:
        super().__init__(leaves, rows, y, classes)
        K, start = len(self.targets), self._start()[:, None]
        raw, scored = np.tile(start, len(y)), np.tile(start, leaves.scored.shape[1])
        signs = np.ones(len(y))
        signs[rows] = -1
        self.pulls: list[Array] = []  # for each tree, each row's on its leaf
        self.shares: list[Array] = []  # and how much of a rise at a training row its leaf undoes
        for tree, leaf in enumerate(leaves.pool):
            if (k := tree % K) == 0:
                gradients, hessians = self._derivatives(raw)
            g, h, leaf = gradients[k], hessians[k], leaf.astype(np.intp)
            own, own_h = leaf[rows], h[rows]
            total = self._by_leaf(own, own_h) + leaves.penalty + EPSILON
            steps = self._by_leaf(own, g[rows]) / total
            step, with_or_without = steps.take(leaf), np.maximum(total.take(leaf) + signs * h, h)
            self.pulls.append((leaves.rate * (g - step * h) / with_or_without).astype("f"))
            self.shares.append((leaves.rate * own_h / total.take(own)).astype("f"))
            raw[k] += leaves.rate * step
            scored[k] += leaves.rate * steps.take(leaves.scored[tree])
        self.outputs = torch.from_numpy(scored)

    def _start(self) -> Floats:
        mean = np.average(self.targets[:, self.rows], 1, self.leaves.weights[self.rows])
        if self.classes > 2:
            return np.log(mean + EPSILON)
        return np.log((mean + EPSILON) / (1 - mean + EPSILON)) if self.classes else mean

    def _derivatives(self, raw: Floats) -> tuple[Floats, Floats]:
        """(K, n) minus the gradient, and the Hessian."""
        weights = self.leaves.weights
        if not self.classes:
            return weights * (self.targets - raw), weights[None] + EPSILON
        P = softmax(raw, 0) if self.classes > 2 else expit(raw)
        return weights * (self.targets - P), self.leaves.curvature * weights * P * (1 - P) + EPSILON

    def _effects(self, slopes: Floats, scored: Array) -> Floats:
        effects, passed = np.zeros(self.targets.shape[1]), np.zeros((len(slopes), len(self.rows)))
        for tree in reversed(range(len(self.pulls))):
            k, leaf = tree % len(slopes), self.leaves.pool[tree].astype(np.intp)
            own = leaf[self.rows]
            total = self._by_leaf(scored[tree], slopes[k]) + self._by_leaf(own, passed[k])
            effects += total.take(leaf) * self.pulls[tree]
            passed[k] -= total.take(own) * self.shares[tree]
        return effects


class ForestFit(TreeFit):
    """A tree has grown around its own rows, so it speaks only for those that it did not draw."""

    def __init__(self, leaves: Leaves, rows: Ints, y: Array, classes: int) -> None:
        super().__init__(leaves, rows, y, classes)
        self.sizes, self.means, votes = [], [], np.zeros(1)
        for tree, leaf in enumerate(leaves.pool):
            bag = leaves.weights[rows] * (1 if leaves.bags is None else leaves.bags[tree])
            size = self._by_leaf(leaf[rows], bag) + EPSILON
            sums = [self._by_leaf(leaf[rows], bag * target[rows]) for target in self.targets]
            self.sizes.append(size)
            self.means.append(np.array(sums) / size)
            votes = votes + self.means[-1][:, leaves.scored[tree]] / len(leaves.pool)
        self.votes = outputs = votes
        if classes:
            outputs = np.log(self.votes + VOTE_PRIOR)
            outputs -= np.log(1 - self.votes + VOTE_PRIOR) if classes == 2 else 0
        self.outputs = torch.from_numpy(outputs)

    def _slopes(self, slopes: Tensor) -> Floats:
        if not self.classes:
            return slopes.numpy()
        votes = self.votes[:, : slopes.shape[1]]
        against = 1 / (1 - votes + VOTE_PRIOR) if self.classes == 2 else 0
        return slopes.numpy() * (1 / (votes + VOTE_PRIOR) + against)

    def _effects(self, slopes: Floats, scored: Array) -> Floats:
        (effects, trees), weights = np.zeros((2, self.targets.shape[1])), self.leaves.weights
        for tree, leaf in enumerate(self.leaves.pool):
            totals = np.array([self._by_leaf(scored[tree], own) for own in slopes])
            at_mean, unseen = (totals * self.means[tree]).sum(0), self._unseen(tree)
            toward = np.einsum("kn,kn->n", totals.take(leaf, 1), self.targets) - at_mean.take(leaf)
            effects += unseen * weights * toward / (self.sizes[tree].take(leaf) + weights)
            trees += unseen
        return effects / np.maximum(trees, 1)

    def _unseen(self, tree: int) -> Bools:
        unseen = np.ones(self.targets.shape[1], bool)
        if self.leaves.bags is not None:
            unseen[self.rows] = self.leaves.bags[tree] == 0
        return unseen


@dataclass(frozen=True)
class TreeReader(Reader):
    """`grow` fits a subset of `pool`, and has about `trees` trees."""

    grow: Callable[[Ints], Leaves]
    pool: Rows
    classes: int
    scored: int
    trees: int

    def fits(self, subsets: Subsets) -> Iterator[Fit]:
        for rows in map(np.sort, subsets):
            leaves = self.grow(rows)
            if leaves.rate:
                yield BoosterFit(
                    self._for_all_classes(leaves, rows), rows, self.pool.y, self.classes
                )
            else:
                yield ForestFit(leaves, rows, self.pool.y, self.classes)

    def _for_all_classes(self, leaves: Leaves, rows: Ints) -> Leaves:
        """A class that the subset lacks borrows a tree in each round, and two classes share one."""
        present = np.unique(self.pool.y[rows])
        if self.classes <= 2 or len(present) == self.classes:
            return leaves
        grown = len(present) if len(present) > 2 else 1
        turns = present.searchsorted(np.arange(self.classes)).clip(max=grown - 1)
        trees = (np.arange(0, len(leaves.pool), grown)[:, None] + turns).ravel()
        return replace(leaves, pool=leaves.pool[trees], scored=leaves.scored[trees])

    def cost(self, sizes: Array, metric: Metric) -> Floats:
        each = TreeEffects.tree + TreeEffects.row * (len(self.pool) + self.scored + sizes)
        return self.trees * each
