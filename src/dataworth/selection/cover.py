"""Rows that cover the feature space."""

from collections.abc import Callable

import numpy as np

from dataworth.arrays import Ints, Matrix
from dataworth.data.dataset import Rows
from dataworth.data.matrices import as_array, is_sparse, squared_norms
from dataworth.data.neighbours import cells, sample, squared_distances

CELL = 2048  # rows whose distances are held at once
PICKS = 48  # in a cell: with that many, few of them lie at its edge
PER_PICK = 20  # rows looked at for each one picked, once there are more than a cell of them

Cover = Callable[[Matrix, int, np.random.Generator], Ints]  # k positions in X, the best first


def by_class(cover: Cover, rows: Rows, among: Ints, k: int, rng: np.random.Generator) -> Ints:
    """Cover each class with its share of k. The classes take turns, so any prefix is balanced."""
    parts = [among[rows.y[among] == label] for label in np.unique(rows.y[among])]
    return _shared_out(cover, rows.X, parts, k, rng)


def quotas(sizes: Ints, k: int) -> Ints:
    """k places in proportion to `sizes`: one for each part first, then by Sainte-Laguë's rule."""
    part = np.repeat(np.arange(len(sizes)), np.minimum(sizes, k))
    seat = np.arange(len(part)) - part.searchsorted(part)
    order = np.lexsort((-sizes[part] / (seat + 0.5), seat > 0))
    return np.bincount(part[order[:k]], minlength=len(sizes))


def _shared_out(
    cover: Cover, X: Matrix, parts: list[Ints], k: int, rng: np.random.Generator
) -> Ints:
    shares = quotas(np.array([len(part) for part in parts], np.int64), k)
    picks = [p[cover(X[p], share, rng)] for p, share in zip(parts, shares, strict=True) if share]
    if not picks:
        return np.zeros(0, np.int64)
    turn = np.concatenate([np.arange(len(own)) / len(own) for own in picks])
    return np.concatenate(picks)[np.argsort(turn, kind="stable")]


def facilities(X: Matrix, k: int, rng: np.random.Generator) -> Ints:
    """Greedy facility location. A large pool is sampled and cut into cells, so time is linear."""
    if (n := X.shape[0]) > CELL:
        seen = sample(np.arange(n), max(CELL, PER_PICK * k), rng)
        most = int(np.clip(PICKS * len(seen) / k, CELL // 4, CELL))
        return _shared_out(facilities, X, list(cells(X, seen, most, rng)), k, rng)
    distance = squared_distances(X, X)
    np.sqrt(distance, out=distance)
    picks = [int(distance.sum(0).argmin())]
    nearest = distance[picks[0]].copy()
    gains = nearest.sum(dtype=np.float64) - np.minimum(distance, nearest).sum(1, dtype=np.float64)
    while len(picks) < k:
        gains[picks[-1]] = -np.inf
        picks.append(int(gains.argmax()))
        # Only the rows that the new pick serves change what any other pick would gain.
        served = np.flatnonzero(distance[picks[-1]] < nearest)
        before, after = nearest[served, None], distance[picks[-1], served, None]
        between = distance.take(served, 0)
        np.minimum(np.maximum(between, after, out=between), before, out=between)
        gains -= np.subtract(before, between, out=between).sum(0)
        nearest[served] = after[:, 0]
    return np.array(picks)


def farthest(X: Matrix, k: int, rng: np.random.Generator) -> Ints:
    """Farthest-first from the most central row, within twice the best radius."""
    X = X if is_sparse(X) else X - X.mean(0)
    norms, nearest = squared_norms(X), np.full(X.shape[0], np.inf)
    picks = [int((norms - 2 * (X @ X.mean(0))).argmin())]
    while len(picks) < k:
        last = as_array(X[picks[-1:]])[0]
        np.minimum(nearest, norms - 2 * (X @ last) + norms[picks[-1]], out=nearest)
        nearest[picks[-1]] = -np.inf
        picks.append(int(nearest.argmax()))
    return np.array(picks)
