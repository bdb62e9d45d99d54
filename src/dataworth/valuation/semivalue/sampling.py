"""Uniform subsets of given sizes: drawn at random, or listed in full."""

import itertools
from collections.abc import Iterator

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.games import Subsets

LONG = 1500


def draw_sizes(law: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` sizes in rising order, evenly spaced through `law` from a random start."""
    cumulative = law.cumsum()
    marks = (np.arange(count) + rng.random()) / count * cumulative[-1]
    return np.minimum(cumulative.searchsorted(marks, side="right"), np.flatnonzero(law)[-1])


def draw_subsets(sizes: Ints, n: int, rng: np.random.Generator) -> Subsets:
    """Independent uniform subsets of the rising `sizes`, in time linear in those sizes."""
    few = int(sizes.searchsorted(n / 5))
    return Subsets.concatenate([_sparse(sizes[:few], n, rng), _dense(sizes[few:], n, rng)])


def _sparse(sizes: Ints, n: int, rng: np.random.Generator) -> Subsets:
    """Draw with replacement and draw the repeats again. No row is favoured, so it is uniform."""
    offsets = np.repeat(np.arange(len(sizes)) * n, sizes)
    cells = offsets + rng.integers(n, size=len(offsets))
    cells.sort()
    while len(repeats := np.flatnonzero(cells[1:] == cells[:-1])):
        cells[repeats] = offsets[repeats] + rng.integers(n, size=len(repeats))
        cells.sort(kind="stable")  # nearly sorted, which a merge sort exploits
    return Subsets.from_sizes(cells - offsets, sizes, n)


def _dense(sizes: Ints, n: int, rng: np.random.Generator) -> Subsets:
    """The rows with the smallest random keys. In a long pool, a call for each subset is faster."""
    if n > LONG:
        return Subsets.from_lists(
            [rng.choice(n, s, replace=False, shuffle=False) for s in sizes], n
        )
    keys = rng.random((len(sizes), n))
    limits = np.sort(keys, axis=1)[np.arange(len(sizes)), sizes - 1]
    return Subsets.from_masks(keys <= limits[:, None])


def all_subsets(size: int, n: int, batch: int) -> Iterator[Subsets]:
    """Every subset of one size, `batch` at a time."""
    combinations = itertools.combinations(range(n), size)
    while table := list(itertools.islice(combinations, batch)):
        yield Subsets.from_table(np.array(table, np.int64), n)
