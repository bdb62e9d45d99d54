"""Which rows train and which are scored: the roles of a named set, folds and bags."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dataworth.arrays import Bools, Floats, Ints, Matrix
from dataworth.data.dataset import Dataset, Rows, Task, assemble
from dataworth.data.matrices import flat, is_sparse, width
from dataworth.data.streamed import Streamed
from dataworth.errors import InputError
from dataworth.settings import Count

FOLDS = 5
TRAINED, SCORED = 1, 2  # in `Dataset.fold_roles`
NESTED = 0.9  # of the rows have their entity's first source, where entities lie within sources
MAX_CHAIN = 0.1  # of the rows, that copies may join across entities


class Cut(NamedTuple):
    """One split of the pool, by position. A row may be on neither side."""

    train: Ints
    scored: Ints


@dataclass(frozen=True)
class Source:
    """A whole named set. Its features are divided by `scale` once rows are drawn."""

    train: Rows
    test: Rows | None
    scale: float = 1.0
    task: Task = "classification"


def draw(source: Source, name: str, n: Count, n_valid: Count, n_test: Count, seed: int) -> Dataset:
    """Rows for each role. A seed fixes the held-out rows, and its pools are nested."""
    rng = np.random.default_rng(seed)
    held = n_valid + (0 if source.test else n_test)
    if n + held > len(source.train):
        raise InputError(
            f"data.n={n} is too many: {name} has {len(source.train)} rows and {held} are held out. "
            f"Give data.n={max(len(source.train) - held, 2)} or less, or lower data.n_valid."
        )
    order = rng.permutation(len(source.train))
    pool = np.sort(order[held : held + n])
    if source.test:
        test = source.test[np.sort(rng.permutation(len(source.test))[:n_test])]
    else:
        test = source.train[order[n_valid:held]]
    if source.task == "classification" and len(np.unique(source.train.y[pool])) < 2:
        raise InputError(f"data.n={n} draws rows of one class only: give a larger data.n.")
    roles = (source.train[pool], source.train[order[:n_valid]], test)
    pairs = [((rows.X / source.scale).astype(np.float32), rows.y) for rows in roles]
    return replace(assemble(*pairs, task=source.task, name=name), ids=pool)


def cuts(data: Dataset) -> list[Cut]:
    """The folds of cross-validation: the user's own, or forward in time, or else by `folds`.

    Where they differ in size, the one that trains on most rows comes first.
    """
    if data.fold_roles is not None:
        roles = data.fold_roles.T
        made = [Cut(np.flatnonzero(r == TRAINED), np.flatnonzero(r == SCORED)) for r in roles]
        fault = "No fold of cv has rows to score and varied targets to train on: give another cv."
    elif data.times is not None:
        block = _time_blocks(data.times, data.fold_count or FOLDS)
        made = [forward(block, k, data.entities) for k in range(1, block.max() + 1)]
        fault = (
            "No rows are later than others with varied targets, so there is nothing to score: "
            "check data.time, or give validation rows."
        )
    else:
        fold = folds(data)
        return [leaving_out(fold, k) for k in range(fold.max() + 1)]
    made = [cut for cut in made if len(cut.scored) and len(np.unique(data.pool.y[cut.train])) > 1]
    if not made:
        raise InputError(fault)
    return sorted(made, key=lambda cut: -len(cut.train))


def covering_cuts(data: Dataset) -> list[Cut]:
    """`cuts`, and more for the rows that those never score, such as the earliest.

    They are for judging each row's label, and not for a score of the model.
    """
    made = cuts(data)
    unscored = np.ones(len(data.pool), bool)
    unscored[np.concatenate([cut.scored for cut in made])] = False
    if not unscored.any():
        return made
    fold = folds(data)
    more = (leaving_out(fold, k) for k in np.unique(fold[unscored]))
    return made + [Cut(train, scored[unscored[scored]]) for train, scored in more]


def untrained(data: Dataset) -> Bools:
    """The pool rows that no model behind the utility learns from, such as the latest."""
    never = np.zeros(len(data.pool), bool)
    if data.valid is None and (data.times is not None or data.fold_roles is not None):
        never[:] = True
        never[np.concatenate([cut.train for cut in cuts(data)])] = False
    return never


def folds(data: Dataset) -> Ints:
    """Each pool row's fold. An entity's rows share one, as do copies, and sources where they can.

    Otherwise classes are spread evenly, or with times the folds are periods. Training on all other
    folds would then look ahead: `cuts` says what each may train on.
    """
    if (roles := data.fold_roles) is not None and ((roles == SCORED).sum(1) == 1).all():
        return np.unique((roles == SCORED).argmax(1), return_inverse=True)[1]
    wanted = data.fold_count or FOLDS
    if data.times is not None and data.entities is None:
        return _time_blocks(data.times, wanted)
    first, kind = distinct_rows(data.pool.X)
    if len(first) < 4:
        raise InputError(
            f"{len(first)} distinct rows are too few to split: give validation rows too."
        )
    if data.entities is not None:
        leader = with_entities(first[kind], data.entities)
        first, kind = np.unique(leader, return_inverse=True)
    if len(first) < (data.fold_count or 2):
        raise InputError(
            f"{len(first)} {'distinct rows' if data.entities is None else 'entities'} cannot fill "
            f"{data.fold_count or 2} folds: check data.entity and data.cv, or give validation rows."
        )
    if (by_source := _by_source(data, first, kind, wanted)) is not None:
        return by_source[kind]
    shuffled, y = np.random.default_rng(0).permutation(len(first)), data.pool.y
    if data.entities is None:
        dealt = shuffled[np.argsort(y[first][shuffled], kind="stable")]
        return _dealt(dealt, data.fold_count or min(FOLDS, len(first) // 2))[kind]
    # Dealing entities in order of label and size gives the folds like shares of both.
    sizes = np.bincount(kind)
    label = y[first] if data.n_classes else np.bincount(kind, y) / sizes
    dealt = shuffled[np.lexsort((-sizes[shuffled], label[shuffled]))]
    for count in [data.fold_count] if data.fold_count else range(min(FOLDS, len(first)), 1, -1):
        fold = _dealt(dealt, count)[kind]
        if all(np.ptp(y[fold == k]) for k in range(count)):
            break
    return fold


def _by_source(data: Dataset, first: Ints, kind: Ints, count: int) -> Ints | None:
    """The folds of the `first` rows, if each source can have one."""
    groups = data.groups
    if groups is None:
        return None
    if data.entities is not None and np.mean(groups[first][kind] == groups) < NESTED:
        return None
    # A source judged on its own rows would be rewarded for agreeing with its own mistakes.
    _, source, sizes = np.unique(groups[first], return_inverse=True, return_counts=True)
    fold = (np.argsort(np.argsort(-sizes, kind="stable")) % count)[source]
    targets = [data.pool.y[first][fold == k] for k in range(min(count, len(sizes)))]
    enough = len(sizes) >= (data.fold_count or 3)
    return fold if enough and all(len(y) >= 10 and np.ptp(y) for y in targets) else None


def _dealt(order: Ints, count: int) -> Ints:
    fold = np.empty(len(order), np.int64)
    fold[order] = np.arange(len(order)) % count
    return fold


def leaving_out(fold: Ints, k: int) -> Cut:
    return Cut(np.flatnonzero(fold != k), np.flatnonzero(fold == k))


def _time_blocks(times: Floats, count: int) -> Ints:
    """Each row's period, of at most `count + 1`, as scikit-learn's `TimeSeriesSplit` has them."""
    size = max(len(times) // (count + 1), 2)
    return periods(times, size * np.arange(count, 0, -1))


def periods(times: Floats, later: Ints) -> Ints:
    """Numbers from 0 that rise where about these counts of rows are left. Equal times share one."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        return np.zeros(len(times), np.int64)
    left = counts[::-1].cumsum()[::-1][1:]  # rows at or after each moment but the first
    starts = np.unique([moments[1:][np.abs(left - count).argmin()] for count in later])
    return starts.searchsorted(times, "right")


def forward(period: Ints, k: int, entities: Ints | None) -> Cut:
    """Scores period k, and trains on what came before.

    An entity with rows in both must give up one side. Where all entities go on, as in a panel,
    scoring them all would leave nothing to train on. So a fifth of those are scored, in turn.
    """
    train, scored = period < k, period == k
    if entities is not None:
        both = np.random.default_rng(0).permutation(
            np.intersect1d(entities[train], entities[scored])
        )
        turn = both[k % min(FOLDS, len(both)) :: FOLDS] if len(both) else both
        train &= ~np.isin(entities, turn)
        scored &= ~np.isin(entities, entities[train])
    return Cut(np.flatnonzero(train), np.flatnonzero(scored))


def with_entities(leader: Ints, entities: Ints | None) -> Ints:
    """For each row, the first of those that must stay with it: its entity's and its copies.

    `leader` is each row's first copy. Where rows coincide so often that copies would chain many
    entities into one, the entities alone count.
    """
    if entities is None:
        return leader
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    _, first, entity = np.unique(entities, return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(entity)), (entity, entity[leader])), (len(first),) * 2)
    cluster = connected_components(links, directed=False)[1][entity]
    if np.bincount(cluster).max() > max(np.bincount(entity).max(), MAX_CHAIN * len(entity)):
        return first[entity]
    return np.unique(cluster, return_index=True)[1][cluster]


def bootstrap(data: Dataset, count: int, rng: np.random.Generator) -> list[Ints]:
    """Bags drawn with replacement: of rows, or of whole entities."""
    n = len(data.pool)
    if data.entities is None:
        return list(rng.integers(n, size=(count, n)))
    names, entity = np.unique(data.entities, return_inverse=True)
    draws = rng.integers(len(names), size=(count, len(names)))
    return [np.arange(n).repeat(np.bincount(own, minlength=len(names))[entity]) for own in draws]


def distinct_rows(X: Matrix) -> tuple[Ints, Ints]:
    """The first position of each distinct row, in order, and each row's place among those."""
    if isinstance(X, Streamed):
        keys = (key.tobytes() for key in X.hashes)
    elif is_sparse(X):
        cells = np.rec.fromarrays([X.indices, X.data])
        content, ends = cells.tobytes(), (X.indptr.astype(np.int64) * cells.itemsize).tolist()
        keys = (content[start:end] for start, end in pairwise(ends))
    else:  # adding zero makes -0.0 and 0.0 alike
        blocks = np.array_split(flat(X), 1 + X.size // 2**20)
        rows = (np.ascontiguousarray(block + 0.0) for block in blocks)
        keys = (
            key for own in rows for key in own.view(f"V{own.itemsize * width(X)}").ravel().tolist()
        )
    places: dict[bytes, int] = {}
    kind = np.array([places.setdefault(key, len(places)) for key in keys])
    return np.unique(kind, return_index=True)[1], kind
