"""The pool in order of distance from each query, and the KNN-Shapley values that follow."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.costs import NeighbourValues
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.matrices import is_sparse
from dataworth.data.splits import cuts
from dataworth.training.points import Points, origin_of
from dataworth.valuation.on_data import knn_formulas

SLAB = 2**16  # pairs that are ranked at a time, within the cache
SPARSE = 0.15  # the share of nonzero features below which a sparse product is the faster


def _queries(data: Dataset) -> tuple[Rows, Ints, list[Ints]]:
    """The rows to score, the fold of each, and the pool rows that each fold may not learn from."""
    everyone = np.arange(len(data.pool))
    if data.valid is not None:
        return data.valid, np.zeros(len(data.valid), np.int64), [everyone[:0]]
    made = cuts(data)
    rows = np.concatenate([cut.scored for cut in made])
    fold = np.repeat(np.arange(len(made)), [len(cut.scored) for cut in made])
    order = np.argsort(rows, kind="stable")
    pool = data.keyed_pool
    scored = pool if np.array_equal(rows[order], everyone) else pool[rows[order]]
    return scored, fold[order], [np.delete(everyone, cut.train) for cut in made]


class Ranker:
    """Orders the pool by distance from each query, and adds up the values that follow."""

    def __init__(self, data: Dataset, neighbors: int) -> None:
        self.pool, self.regression = data.pool, not data.n_classes
        self.scored, self.fold, self.left_out = _queries(data)
        self.neighbors, n = neighbors, len(data.pool)
        self.origin = origin_of(data.pool.X)
        self.points = Points.of(data.pool.X, self.origin)
        X, product = self.points.X, NeighbourValues.cell * data.pool.X.size
        if is_sparse(data.pool.X) or X.count_nonzero() < SPARSE * X.numel():
            self.points = replace(self.points, X=csr_array(X))
            product = NeighbourValues.entry * self.points.X.nnz
        row = NeighbourValues.number_row if self.regression else NeighbourValues.class_row
        self.cost = product + n * row  # modelled seconds for one query
        self.bits = max(n.bit_length(), 14)
        self.y = data.pool.y if self.regression else data.pool.y.astype(np.int32)

    def sums(self, queries: Ints) -> Floats:
        """(2, n) sums of the values and of their squares, over queries of one fold."""
        n, scored, own = len(self.pool), self.scored[queries], self.fold == self.fold[queries[0]]
        held_out = self.left_out[self.fold[queries[0]]]
        distances = self._distances(scored)
        distances[:, held_out] = np.inf
        sums, slab = np.zeros((2, n)), max(1, SLAB // n)
        for start in range(0, len(queries), slab):
            which = slice(start, start + slab)
            rows, tied = self._ranked(distances[which], n - len(held_out))
            values = self._values(self.y.take(rows), scored.y[which], tied, own).ravel()
            sums[0] += np.bincount(rows.ravel(), values, n)
            sums[1] += np.bincount(rows.ravel(), np.square(values, out=values), n)
        return sums

    def _values(self, y: Array, targets: Array, tied: Bools, own: Bools) -> Floats:
        if not self.regression:
            matches = (y == targets[:, None].astype(y.dtype)).astype(np.float64)
            return knn_formulas.additive(matches, tied, self.neighbors)
        mean, unit = self.scored.y[own].mean(), self.scored.y[own].std() or 1.0
        y, targets = (y - mean) / unit, (targets - mean) / unit
        return knn_formulas.squared_error(y, targets, tied, self.neighbors)

    def _distances(self, queries: Rows) -> Floats:
        """Squared, plus a constant for each query that keeps rounding in the last few bits."""
        Q = Points.of(queries.X, self.origin)
        return Q.beyond(self.points).add_(Q.norms[:, None] * (1 + 1 / 64)).numpy()

    def _ranked(self, distances: Floats, count: int) -> tuple[Ints, Bools]:
        """The nearest `count` rows in order, and which are as near as the one before.

        Positive floats order as their bits do. With the row's number in place of the last bits, a
        plain sort of integers does the work of `argsort` several times faster, and distances that
        differ by rounding alone come out as ties.
        """
        keys, low = distances.view(np.int64), (1 << self.bits) - 1
        keys &= ~low
        keys |= np.arange(keys.shape[1])
        keys.sort(axis=1)
        rows, levels = keys[:, :count] & low, keys[:, :count] >> self.bits
        tied = np.zeros(rows.shape, bool)
        np.less_equal(np.diff(levels, axis=1), 1, out=tied[:, 1:])
        return rows, tied
