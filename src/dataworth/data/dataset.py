"""A data set, checked once and held in the form that every learner takes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints, Matrix
from dataworth.data.matrices import stacked
from dataworth.data.positive import positive_class
from dataworth.data.readers.tables import limits
from dataworth.data.streamed import Streamed
from dataworth.data.task import Task as Task
from dataworth.data.task import describe_task, infer_task
from dataworth.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from dataworth.data.readers.image_encoder import ImageEncoder
    from dataworth.data.readers.tables.layout import Table
    from dataworth.data.readers.tables.table_encoder import TableEncoder
    from dataworth.data.sparse import SparseEncoder

Encoder: TypeAlias = "TableEncoder | SparseEncoder | ImageEncoder"
Pair = tuple[Any, Any]

FIELDS = {"pool": "pool", "validation": "valid", "test": "test"}  # of a data set, by role
NO_GROUP = "(none)"  # the group of the rows that name none


@dataclass(frozen=True, eq=False)
class Rows:
    """Features (n, ...) and targets (n,): class numbers from 0, or real numbers."""

    X: Matrix
    y: Array
    weights: Floats | None = None  # (n,) sample weights
    frame: "pd.DataFrame | None" = None  # the table's own columns, if the learner takes those
    # Of validation and test rows that were given with them. The pool's are the data set's own.
    entities: Ints | None = None
    times: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: Array | slice) -> "Rows":
        per_row: list[Array | None] = [self.weights, self.entities, self.times]
        weights, entities, times = (None if x is None else x[which] for x in per_row)
        frame = None if self.frame is None else self.frame.iloc[which].reset_index(drop=True)
        return Rows(self.X[which], self.y[which], weights, frame, entities, times)

    @property
    def varied(self) -> bool:
        """Whether a model could learn from them or be judged by them: not all have one target."""
        return (isinstance(self.X, Streamed) and self.X.label is None) or bool(np.ptp(self.y))

    def counted(self) -> "Rows":
        """Without the rows of weight 0."""
        return self if self.weights is None or self.weights.all() else self[self.weights > 0]

    def with_mean_weight_one(self) -> "Rows":
        """For a linear stand-in, whose penalty would vanish beside weights in the thousands."""
        if self.weights is None:
            return self
        return replace(self, weights=self.weights / (self.weights.mean() or 1))

    def joined(self, other: "Rows") -> "Rows":
        """Weighted if these rows are. Others that have no weights then count as average ones."""
        weights, frame = self.weights, None
        if weights is not None:
            average = np.full(len(other), weights.mean())
            weights = np.append(weights, average if other.weights is None else other.weights)
        if self.frame is not None and other.frame is not None:
            import pandas as pd

            frame = pd.concat([self.frame, other.frame] if len(other) else [self.frame])
            frame = frame.reset_index(drop=True)
        return Rows(stacked([self.X, other.X]), np.concatenate([self.y, other.y]), weights, frame)


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """The user's rows that have no label. They are listed in results, and used for nothing."""

    positions: Ints  # among all of the user's rows
    ids: Array
    cells: "pd.DataFrame | None" = None  # where they are a table's


@dataclass(frozen=True, eq=False)
class Dataset:
    """The pool is valued, the validation rows define the utility, and test rows steer nothing."""

    pool: Rows
    valid: Rows | None
    test: Rows | None
    classes: Array | None  # the user's own labels by class number; None for regression
    ids: Array
    name: str = "arrays"
    groups: Array | None = None  # each pool row's source, by the user's own name for it
    flipped: Bools | None = None  # rows given a wrong label on purpose
    copy_of: Ints | None = None  # for a copy added on purpose, its original's position; else -1
    notes: list[str] = field(default_factory=list)  # how the input was read, for people
    cells: "pd.DataFrame | None" = None  # each pool row's original cells, under a RangeIndex
    pictures: Array | None = None  # each pool row's image file, where `pool.X` is not the image
    unlabelled: Unlabelled | None = None
    test_ids: Array | None = None  # where the test rows come from the user's own table or folder
    positive: int | None = None  # the number of the class that the user called positive
    encoder: "Encoder | None" = None  # gives new rows such features; None if they are as given
    held_out: "Mapping[str, Table] | None" = None  # a table's "validation" and "test" cells
    held_out_pictures: Mapping[str, Array] | None = None  # their image files, by the same roles
    raw: bool = False  # whether a learner may get the table's own columns in place of features
    # By position in `cells`, the names of a Python caller's columns, if no keyword rereads them.
    given_columns: Mapping[int, Hashable] | None = None
    entities: Array | None = None  # (n,) whose each pool row is. No split parts an entity's rows
    times: Floats | None = None  # (n,) when each pool row happened. Held-out rows are later
    fold_count: int | None = None  # if the user chose it
    has_targets: bool = True  # see `data.without_labels`
    fold_roles: Array | None = None  # (n, folds) each row's part in the user's own folds

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.pool.X, Streamed)

    @property
    def has_labels(self) -> bool:
        """Rows with no label are streamed, and count as a regression whose targets are all 0.

        A model's one output for such a row is minus its own loss, and the metric is `loss`.
        """
        return not self.is_streamed or self.pool.X.label is not None

    @property
    def n_classes(self) -> int:
        """0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def is_weighted(self) -> bool:
        """Whether the training or the validation rows have sample weights."""
        return any(rows and rows.weights is not None for rows in (self.pool, self.valid))

    @property
    def labels(self) -> Array:
        """The pool's targets as the user spelt them."""
        return self.spelt(self.pool.y)

    def spelt(self, y: Array) -> Array:
        return y if self.classes is None else self.classes[y]

    @property
    def keyed_pool(self) -> Rows:
        """The pool with its entities and times, as held-out rows have theirs."""
        return replace(self.pool, entities=self.entities, times=self.times)

    @property
    def positions(self) -> Ints:
        """Where each pool row stands among the user's rows, unlabelled ones included."""
        skipped = self.unlabelled.positions if self.unlabelled else np.empty(0, np.int64)
        return np.delete(np.arange(len(self.pool) + len(skipped)), skipped)

    def listed(self, column: Array, missing: Any = None) -> Array:
        """A column of the pool, with `missing` (NaN among floats) where a row has no label."""
        if self.unlabelled is None:
            return column
        floats = column.dtype.kind == "f" and missing is None
        size = len(column) + len(self.unlabelled.ids)
        whole = np.full(size, np.nan) if floats else np.empty(size, object)
        whole[self.positions] = column
        whole[self.unlabelled.positions] = np.nan if floats else missing
        return whole

    @property
    def listed_ids(self) -> Array:
        """The ids of all of the user's rows, in input order."""
        if self.unlabelled is None:
            return self.ids
        return self.listed(self.ids, self.unlabelled.ids).astype(self.ids.dtype)

    def take(self, rows: Ints) -> "Dataset":
        """Only these rows of the pool, with all that is known about each."""
        per_row = ("ids", "groups", "flipped", "pictures", "entities", "times", "fold_roles")
        known = {key: getattr(self, key) for key in per_row if getattr(self, key) is not None}
        kept: dict[str, Any] = {key: column[rows] for key, column in known.items()}
        if self.cells is not None:
            kept["cells"] = self.cells.iloc[rows].reset_index(drop=True)
        if self.copy_of is not None:
            moved = np.full(len(self.pool) + 1, -1)  # the last entry keeps -1 as it is
            moved[rows] = np.arange(len(rows))
            kept["copy_of"] = moved[self.copy_of[rows]]
        return replace(self, pool=self.pool[rows], unlabelled=None, **kept)

    def with_positive(self, label: object) -> "Dataset":
        return (
            self if label is None else replace(self, positive=positive_class(label, self.classes))
        )

    def with_task_stated(self) -> "Dataset":
        return replace(self, notes=[describe_task("y", self.pool.y, self.classes), *self.notes])

    def with_groups(self, groups: Any) -> "Dataset":
        if groups is None:
            return self
        names, rows = np.asarray(groups), len(self.listed_ids)
        if names.shape != (rows,):
            raise InputError(f"groups must name one source for each of the {rows} rows.")
        if names.dtype.kind in "fO":
            gaps = [name is None or str(name) in ("nan", "<NA>", "NaT") for name in names.tolist()]
            if any(gaps) or len(set(map(type, names.tolist()))) > 1:
                names = np.where(gaps, NO_GROUP, names.astype(str))
            names = np.array(names.tolist())
        return replace(self, groups=names[self.positions])


def assemble(
    pool: Pair,
    valid: Pair | None = None,
    test: Pair | None = None,
    *,
    task: Task | None = None,
    name: str = "arrays",
) -> Dataset:
    """Check (X, y) pairs and number their classes. Features are used as given.

    Streamed rows with no label have None as y.
    """
    task = "regression" if isinstance(pool[0], Streamed) and pool[1] is None else task
    given = {"train": pool, "valid": valid, "test": test}
    parts = {role: _checked(role, pair) for role, pair in given.items() if pair is not None}
    train = parts["train"]
    for role, rows in parts.items():
        if rows.X.shape[1:] != train.X.shape[1:] and not isinstance(rows.X, Streamed):
            raise InputError(
                f"X_{role} has rows of shape {rows.X.shape[1:]} but X_train has "
                f"{train.X.shape[1:]}: give both the same columns."
            )
    if (task or infer_task(train.y)) == "regression":
        classes = None
        parts = {role: Rows(rows.X, _numbers(role, rows.y)) for role, rows in parts.items()}
    else:
        classes = _classes({role: rows.y for role, rows in parts.items()})
        parts = {role: Rows(rows.X, classes.searchsorted(rows.y)) for role, rows in parts.items()}
    ids = np.arange(len(train))
    return Dataset(parts["train"], parts.get("valid"), parts.get("test"), classes, ids, name)


def check_class_count(name: str, classes: int, rows: int) -> None:
    if classes > min(limits.CLASSES, max(20, 0.6 * rows)):
        raise InputError(
            f"{name} has at least {classes:,} distinct labels in {rows:,} rows, too many to be "
            f"classes (the limit is {limits.CLASSES:,}): check that this is the label, or for "
            "numbers give data.task=regression."
        )


def _checked(role: str, pair: Pair) -> Rows:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{role} must be a pair: give {role}=(X_{role}, y_{role}).")
    X, y = checked_features(f"X_{role}", pair[0]), np.asarray(pair[1])
    if isinstance(X, Streamed) and X.label is None:
        y = np.zeros(len(X))
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if (
        (X.ndim < 2 and not isinstance(X, Streamed))
        or y.ndim != 1
        or X.shape[0] != len(y)
        or 0 in X.shape
    ):
        raise InputError(
            f"X_{role} has shape {X.shape} and y_{role} has {y.shape}: "
            "give (rows, features) and (rows,), with at least one row and one feature."
        )
    missing = ~np.isfinite(y) if y.dtype.kind == "f" else np.zeros(len(y), bool)
    if y.dtype == object:
        missing = np.array(
            [not isinstance(label, str | int | float) or label != label for label in y]
        )
        y = np.array(y.tolist())
    if missing.any():
        raise InputError(f"y_{role} has no usable label in row {missing.argmax()}: drop that row.")
    return Rows(X, y)


def checked_features(name: str, given: Any) -> Matrix:
    # `sparse.from_sparse` has checked a sparse one.
    if isinstance(given, Streamed) or getattr(given, "format", None) == "csr":
        return given
    try:
        X = np.asarray(given)
        X = X if X.dtype == np.float32 else X.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers ({error}): encode it.") from error
    if X.ndim and not np.isfinite(X).all():
        row = np.argwhere(~np.isfinite(X))[0, 0]
        raise InputError(f"{name} has a NaN or an infinity in row {row}: fill it or drop the row.")
    return X


def _numbers(role: str, y: Array) -> Array:
    if y.dtype.kind not in "biuf":
        raise InputError(f"y_{role} holds text, but regression needs numbers: use a classifier.")
    return y.astype(np.float64)


def _classes(targets: dict[str, Array]) -> Array:
    own = np.unique(targets["train"])
    if len(own) < 2:
        raise InputError(f"y_train holds only the class {own[0].item()!r}: give at least two.")
    for role, y in targets.items():
        if not set(np.unique(y).tolist()) & set(own.tolist()):
            raise InputError(
                f"y_{role} has labels such as {y[0].item()!r} but y_train has "
                f"{own[0].item()!r}: spell them alike."
            )
    check_class_count("y_train", len(own), len(targets["train"]))
    return np.unique(np.concatenate(list(targets.values())))
