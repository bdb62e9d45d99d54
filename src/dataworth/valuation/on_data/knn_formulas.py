"""Exact Shapley values of the nearest-neighbour games of Jia et al., for a batch of queries.

Arrays are (queries, n), with each query's rows from the nearest to the farthest. Rows at one
distance form a run. They stand in a random order, and the values are the means over those orders.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class Runs:
    """The runs among some cells of a (queries, n) table."""

    cells: Ints  # flat positions, in order
    starts: Ints  # of each run, among the cells

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts, append=len(self.cells))

    @property
    def firsts(self) -> Ints:
        return self.cells[self.starts]

    def sum(self, of_cells: Floats) -> Floats:
        return np.add.reduceat(of_cells, self.starts)

    def mean(self, of_cells: Floats) -> Floats:
        return self.sum(of_cells) / self.lengths

    def spread(self, of_runs: Array) -> Array:
        return np.repeat(of_runs, self.lengths)


def additive(scores: Floats, tied: Bools, neighbors: int) -> Floats:
    """Values in the game that sums the scores of the nearest K rows, and divides by K.

    `tied` marks each row that is as near as the one before it. `scores` is overwritten.
    """
    n = scores.shape[1]
    weight = 1 / np.maximum(np.arange(1, n + 1), neighbors)  # the chance to be counted, over K
    displaced = np.append(-np.diff(weight), 0)  # what pushing out the next row costs the nearer
    in_run = tied.copy()
    in_run[:, :-1] |= tied[:, 1:]
    if has_ties := in_run.any():
        cells = np.flatnonzero(in_run)
        runs = Runs(cells, np.flatnonzero(~tied.ravel()[cells]))
        own = scores.ravel()[cells]
        totals = runs.sum(own)
        scores.ravel()[cells] = runs.spread(totals / runs.lengths)
    farther = np.zeros_like(scores)
    np.cumsum((scores[:, 1:] * displaced[:-1])[:, ::-1], axis=1, out=farther[:, -2::-1][:, : n - 1])
    values = np.multiply(scores, weight, out=scores)
    values -= farther
    if has_ties:
        first, sums = runs.firsts % n, np.append(0, weight.cumsum())
        mean = (sums[first + runs.lengths] - sums[first]) / runs.lengths
        within = (mean - weight[first + runs.lengths - 1]) / (runs.lengths - 1)
        beyond = farther.ravel()[runs.firsts + runs.lengths - 1]
        slope, level = mean + within, beyond + totals * within
        values.ravel()[cells] = own * runs.spread(slope) - runs.spread(level)
    return values


def squared_error(y: Floats, targets: Floats, tied: Bools, neighbors: int) -> Floats:
    """Values in the game -(sum of the nearest K rows' y / K - target)^2."""
    singles = additive(y * (2 * targets[:, None] - y / neighbors), tied, neighbors)
    return singles - 2 / neighbors**2 * _pairs(y, tied, neighbors)


def _pairs(y: Floats, tied: Bools, neighbors: int) -> Floats:
    """Values in the game that sums y[j] y[l] over the pairs among the nearest K rows.

    With l the farther, the pair gives each of its two rows the share `gain[l]` of its product, and
    takes `loss[l]` from each other row nearer than l.
    """
    shape, rank = y.shape, np.arange(1.0, y.shape[1] + 1)
    counted = np.minimum(rank, neighbors)
    gain = counted * (counted - 1) / (2 * rank * np.maximum(rank - 1, 1))
    loss = np.where(rank > neighbors, 2 * gain / np.maximum(rank - 2, 1), 0)
    nearer = y.cumsum(1) - y  # the sum over the rows before this one's run
    if not tied.any():
        return y * (gain * nearer + _after((gain + loss) * y)) - _after(loss * y * nearer)
    runs = Runs(np.arange(y.size), np.flatnonzero(~tied))
    y, gain, loss = y.ravel(), np.tile(gain, shape[0]), np.tile(loss, shape[0])
    nearer, length = runs.spread(nearer.ravel()[runs.starts]), runs.spread(runs.lengths)
    place = runs.cells - runs.spread(runs.starts)
    total, squares = runs.spread(runs.sum(y)), runs.spread(runs.sum(y * y))
    # Means of one y and of a product of two: over the whole run, and over a row's mates.
    one, two = total / length, (total**2 - squares) / np.maximum(length * (length - 1), 1)
    mate = (total - y) / np.maximum(length - 1, 1)
    mates = ((total - y) ** 2 - squares + y * y) / np.maximum((length - 1) * (length - 2), 1)

    def mean(of_cells: Array) -> Floats:
        return runs.spread(runs.mean(of_cells))

    def beyond(of_cells: Floats) -> Floats:
        return runs.spread(_after(of_cells.reshape(shape)).ravel()[runs.starts + runs.lengths - 1])

    gained = nearer * mean(gain) + 2 * mate * mean(gain * place) + beyond((gain + loss) * one)
    lost = mate * nearer * mean(loss * place) + mates * mean(loss * place * (place - 1))
    return (y * gained - lost - beyond(loss * (one * nearer + place * two))).reshape(shape)


def _after(terms: Floats) -> Floats:
    """For each cell, the sum of those to its right."""
    return terms[:, ::-1].cumsum(1)[:, ::-1] - terms
