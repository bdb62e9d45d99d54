"""Which rows would vouch for each other, and so are held out together."""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.data.dataset import Dataset
from dataworth.data.duplicates import AXES, leaders, near_radius
from dataworth.data.matrices import sketch
from dataworth.data.neighbours import sample, squared_distances
from dataworth.data.splits import SCORED, distinct_rows, folds

# Looser than a copy elsewhere: holding out a neighbour costs little, and missing a copy much.
# The wide one is for data in which most rows are repeats.
NARROW, WIDE = 0.35, 0.7
MIN_GROUPS = 5
LARGE_GROUP = 0.05  # of the points


@dataclass(frozen=True)
class Grouping:
    """Models learn from points, each of which stands for copies, and hold out whole groups."""

    kind: Ints  # (n,) shared by exact copies
    cluster: Ints  # (n,) each row's cluster of near copies
    point: Ints  # (n,) each row's point
    first: Ints  # (points,) a row of each point
    group: Ints  # (points,) numbered from 0

    @classmethod
    def of(cls, X: Matrix, y: Array, n_pool: int, entities: Array | None) -> "Grouping":
        """The rows past `n_pool` are validation rows, which share no point with the pool."""
        cluster = _numbered(leaders(X, WIDE if _mostly_repeats(X) else NARROW))
        # Where near copies differ in their labels, what little parts them may matter.
        lead = np.unique(cluster, return_index=True)[1]
        kind = distinct_rows(X)[1]
        key = np.where(np.isin(cluster, cluster[y != y[lead[cluster]]]), len(lead) + kind, cluster)
        entity = np.arange(len(y))
        if entities is not None:
            entity[:n_pool] = _numbered(np.asarray(entities).astype(str))
        groups = cluster if entities is None else _connected(cluster, entity)
        if not _can_hold_out(groups) and entities is not None and _can_hold_out(entity):
            groups, key = entity, _numbered(key * len(y) + entity)  # common rows link everyone
        elif not _can_hold_out(groups):
            groups = key = np.arange(len(y))
        if y.dtype.kind == "f":  # a mean of numbers would spread a wrong one over its copies
            key = _numbered(key * len(y) + _numbered(y))
        point = _numbered(2 * key + (np.arange(len(y)) >= n_pool))
        first = np.unique(point, return_index=True)[1]
        return cls(kind, cluster, point, first, _numbered(groups[first]))

    @property
    def weights(self) -> Floats:
        """(n,) so that a cluster of copies counts as one observation."""
        return 1 / np.bincount(self.cluster)[self.cluster]

    def within_folds(self, data: Dataset) -> Ints:
        """(points,) groups that are the user's own folds, or periods, where there are any.

        The rows of one site or one week may share their mistakes.
        """
        fold = np.full(len(self.point), -1)
        if data.fold_roles is not None:
            scored = data.fold_roles == SCORED
            fold[: len(scored)] = np.where(scored.any(1), scored.argmax(1), -1)
        elif data.times is not None and data.entities is None:
            fold[: len(data.times)] = folds(data)
        lead = np.unique(self.group[self.point], return_index=True)[1]
        fold = fold[lead][self.group]  # a group stays whole
        joined = _numbered(np.where(fold < 0, self.group, len(lead) + fold))
        return joined if joined.max() else self.group

    def label_shares(self, y: Ints, classes: int) -> Array:
        """(points, classes)."""
        counts = _counts(self.point, y, classes)
        return counts / counts.sum(1, keepdims=True)

    def votes(self, y: Ints, classes: int) -> Array:
        """(n, classes) how many of each row's exact copies have each label."""
        votes = _counts(self.kind, y, classes)[self.kind]
        votes[np.arange(len(y)), y] -= 1
        return votes


def folds_of(group: Ints, Y: Array, count: int, rng: np.random.Generator) -> Ints:
    """Each point's fold. A group lies in one, and the targets Y (points, K) are spread evenly."""
    _, first, sizes = np.unique(group, return_index=True, return_counts=True)
    target = Y[first].argmax(1) if Y.shape[1] > 1 else Y[first, 0]
    order, fold = rng.permutation(len(first)), np.empty(len(first), np.int64)
    large = sizes > max(LARGE_GROUP * len(group), 10)  # these are dealt in one run, to part them
    fold[order[np.lexsort((target[order], large[order]))]] = np.arange(len(first)) % count
    return fold[group]


def _mostly_repeats(X: Matrix) -> bool:
    """Whether most rows have a neighbour within the wide radius, which takes a gap beyond it."""
    rng = np.random.default_rng(0)
    X = sketch(X[sample(np.arange(X.shape[0]), 2**15, rng)], AXES)
    distinct = distinct_rows(X)[0]
    radius = near_radius(X, distinct, WIDE, rng)
    squares = squared_distances(X[sample(distinct, 128, rng)].astype(np.float64), X[distinct])
    return bool(((squares <= radius**2).sum(1) > 1).mean() > 0.55)


def _counts(owner: Ints, y: Ints, classes: int) -> Array:
    counts = np.zeros((owner.max() + 1, classes), np.float32)
    np.add.at(counts, (owner, y), 1)
    return counts


def _can_hold_out(groups: Ints) -> bool:
    return bool(np.count_nonzero(np.bincount(groups)) >= MIN_GROUPS)


def _connected(cluster: Ints, entity: Ints) -> Ints:
    """Groups that split neither a cluster nor an entity."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(cluster)
    links = coo_array((np.ones(n), (cluster, n + entity)), shape=(2 * n, 2 * n))
    groups = connected_components(links, directed=False)[1][cluster]
    # One giant group could not be held out, so it is as good as having no groups.
    giant = np.bincount(groups).max() > max(n / 2, np.bincount(entity).max())
    return np.zeros(n, np.int64) if giant else groups


def _numbered(keys: Array) -> Ints:
    return np.unique(keys, return_inverse=True)[1].astype(np.int64)
