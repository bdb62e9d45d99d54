"""Exact and near copies among rows."""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Bools, Ints, Matrix
from dataworth.data.dataset import Rows
from dataworth.data.matrices import sketch, squared_norms
from dataworth.data.neighbours import cells, sample, squared_distances
from dataworth.data.splits import distinct_rows
from dataworth.data.streamed import Streamed

THRESHOLD = 0.2  # of the usual distance from a row to its nearest distinct neighbour
CROWD = 30
AXES = 96  # random directions on which wide rows are compared
EXACT = 4096  # up to this many rows, every pair is compared
CELL, CUTS = 256, 5  # beyond it, pairs that share a cell in any of this many random cuttings


@dataclass(frozen=True)
class Copies:
    leader: Ints  # the first row of each row's cluster of like features
    original: Ints  # the first row of that cluster that also has its label

    @property
    def distinct(self) -> Ints:
        """One row for each label of each cluster, so a disputed label is never voted away."""
        return np.flatnonzero(self.original == np.arange(len(self.original)))

    @property
    def count(self) -> Ints:
        """How many rows of the pool each row stands for, itself included."""
        return np.bincount(self.original)[self.original]

    @property
    def conflict(self) -> Bools:
        """Whether a row has a copy with another label."""
        return np.isin(self.leader, self.leader[self.original != self.leader])


def find_copies(rows: Rows, numeric: bool, threshold: float = THRESHOLD) -> Copies:
    """A `numeric` target counts as the same label within a quarter of its standard deviation."""
    leader, y = leaders(rows.X, threshold), rows.y
    if numeric:
        y = np.round((y - y[leader]) * 2 / (y.std() or 1))
    label = np.unique(y, return_inverse=True)[1]
    pairs = leader * (label.max() + 1) + label
    _, first, kind = np.unique(pairs, return_index=True, return_inverse=True)
    return Copies(leader, first[kind])


def leaders(X: Matrix, threshold: float = THRESHOLD) -> Ints:
    """For each row, the earliest row that it is a copy of. No seed changes the answer."""
    alive, kind = distinct_rows(X)
    if isinstance(X, Streamed):  # only exact copies are known
        return alive[kind]
    X, rng = sketch(X, AXES), np.random.default_rng(0)
    leader = alive[kind]
    radius = near_radius(X, alive, threshold, rng)
    most, cuts = (EXACT, 1) if len(alive) <= EXACT else (CELL, CUTS)
    for cut in range(cuts if radius else 0):
        joins = np.arange(len(X))
        for cell in cells(X, alive, most, rng):
            joins[cell] = cell[_gathered(X[cell], radius)]
        leader, alive, before = joins[leader], alive[joins[alive] == alive], len(alive)
        if cut and len(alive) == before:  # a cutting finds most pairs, so few can be left
            break
    return leader


def near_radius(X: Array, rows: Ints, threshold: float, rng: np.random.Generator) -> float:
    """The largest r that is `threshold` times the usual distance to the nearest row beyond r.

    The plain nearest neighbour would be a copy in just the pools that matter, so r starts wide
    and shrinks until it finds a gap. Data with no such gap ends at a radius that merges little.
    """
    if not threshold or len(rows) < 3:
        return 0.0
    asked, others = sample(rows, 128, rng), sample(rows, min(2**22 // X.shape[1], 2**15), rng)
    gaps = np.sqrt(squared_distances(X[asked].astype(np.float64), X[others]))
    gaps[asked[:, None] == others] = np.inf
    gaps.sort(1)
    # If nearly every row has a crowd around it, those are regions of the data and not copies.
    radius = threshold * np.quantile(gaps[:, min(CROWD, len(others) // 4)], 0.9)
    for _ in range(30):
        nearest = gaps[np.arange(len(gaps)), (gaps > radius).argmax(1)]
        if threshold * np.median(nearest) >= radius:
            break
        radius = threshold * np.median(nearest)
    return float(radius)


def _gathered(X: Array, radius: float) -> Ints:
    """Each row joins the first leader within `radius`, so a chain of neighbours stays apart."""
    X = X - X.mean(0)
    norms = squared_norms(X)
    # Where the radius is lost in float32's rounding of the distances, take float64.
    if radius**2 < 1e-4 * norms.mean():
        X = X.astype(np.float64)
        norms = squared_norms(X)
    # |a - b| <= r, rearranged so that one product and one comparison find all such pairs.
    halves, ones = (norms / 2 - radius**2 / 4)[:, None], np.ones_like(X[:, :1])
    near = np.hstack([X, halves, ones]) @ np.hstack([X, -ones, -halves]).T >= 0
    np.fill_diagonal(near, True)
    joins, free = np.arange(len(X)), np.ones(len(X), bool)
    crowded = np.count_nonzero(near) > len(X)
    for row in np.flatnonzero(near.sum(1) > 1) if crowded else ():
        if free[row]:
            joins[near[row] & free] = row
            free &= ~near[row]
    return joins
