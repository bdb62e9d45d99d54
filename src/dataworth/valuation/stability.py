"""The distributional paper's bounds, corrected, and estimates of the stability that they assume.

`beta[k - 1]` and `weights[k - 1]` belong to the size k, for k = 1..m.
"""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from dataworth.arrays import Array, Floats
from dataworth.errors import InputError
from dataworth.games import Game, Subsets


def variance_bound(weights: Floats, beta: Floats) -> float:
    """V of Theorem D.1: the most that one round's second moment can be."""
    used = beta > 0
    return float((beta[used] ** 2 / weights[used]).sum()) / len(weights) ** 2


def time_bound(weights: Floats, beta: Floats, cost: Floats) -> float:
    """(sum of beta^2 / w) (sum of w R): the time to a given accuracy, up to a constant."""
    return variance_bound(weights, beta) * len(weights) ** 2 * float(weights @ cost)


def rounds_needed(epsilon: float, delta: float, rows: int, weights: Floats, beta: Floats) -> int:
    """Rounds after which all `rows` values are within `epsilon`, but for a chance of `delta`.

    No gain at size k may exceed beta(k). The paper's Hoeffding bound needs every reweighted gain
    to have the same range. Where they differ, a rare size has a huge term, and Bernstein's holds.
    """
    used = beta > 0
    largest = float((beta[used] / weights[used]).max()) / len(weights)
    bernstein = 2 * variance_bound(weights, beta) + 4 * epsilon / 3 * largest
    return math.ceil(min(2 * largest**2, bernstein) * math.log(2 * rows / delta) / epsilon**2)


def deletion_stability(game: Game, sizes: Array, samples: int = 200, seed: int = 0) -> Floats:
    """For each size k, the largest |U(S + z) - U(S)| seen. It is a lower bound on beta(k)."""
    rng = np.random.default_rng(seed)
    tables = (rng.integers(game.n, size=(samples, size)) for size in sizes)
    return np.array([abs(_of(game, table) - _of(game, table[:, 1:])).max() for table in tables])


def lipschitz_stability(
    game: Game, distances: Floats, sizes: Array, samples: int = 200, seed: int = 0
) -> Floats:
    """For each size k, the largest |U(S + z) - U(S + z')| / d(z, z') seen: a lower bound too."""
    rng, found = np.random.default_rng(seed), []
    pairs = np.argwhere(np.isfinite(distances) & (distances > 0))
    if not len(pairs):
        raise InputError("No two rows are at a finite distance above 0: give more rows.")
    for size in sizes:
        shared, (z, other) = (
            rng.integers(game.n, size=(samples, size - 1)),
            rng.choice(pairs, samples).T,
        )
        moved = _of(game, np.column_stack([shared, z])) - _of(
            game, np.column_stack([shared, other])
        )
        found.append((abs(moved) / distances[z, other]).max())
    return np.array(found)


def decay(sizes: Array, beta: Floats) -> float:
    """The b that fits beta(k) = c k^-b best. Give it as `method.stability`."""
    return float(-np.polyfit(np.log(sizes[beta > 0]), np.log(beta[beta > 0]), 1)[0])


def row_distances(X: Array, y: Array, other_X: Array, other_y: Array) -> Floats:
    """The paper's metric: Euclidean between rows with one label, and infinite across labels."""
    return np.where(np.asarray(y)[:, None] == np.asarray(other_y), cdist(X, other_X), np.inf)


def wasserstein(distances: Floats) -> float:
    """W1 between the uniform laws on two sets of rows, from the distances between them."""
    count = math.lcm(*distances.shape)  # equal masses make an optimal coupling a matching
    if count > 5000:
        raise InputError("The two sets are too large to match: give two of one size, up to 5,000.")
    table = distances.repeat(count // len(distances), 0).repeat(count // distances.shape[1], 1)
    try:
        return float(table[linear_sum_assignment(table)].mean())
    except ValueError:  # no matching is finite: the labels' shares differ
        return math.inf


def wasserstein_bound(beta: Floats, distance: float) -> float:
    """Theorem 2.7: how far a value moves with its distribution, if beta does not increase."""
    return 2 / len(beta) * float(np.arange(1, len(beta)) @ beta[:-1]) * distance


def _of(game: Game, table: Array) -> Floats:
    return game(Subsets.from_table(table, game.n))
