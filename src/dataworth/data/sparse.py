"""Sparse matrices: as a data set holds them, and made dense for the learners that need that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dataworth.arrays import Array, Matrix
from dataworth.data.dataset import Dataset, Pair, Task, assemble
from dataworth.data.matrices import is_sparse, is_thin
from dataworth.data.readers.tables.limits import check_size
from dataworth.errors import InputError

WHOLE = 50_000_000  # cells of the pool up to which a matrix can be made dense as it is
AXES = 256  # features that a larger one is reduced to
SAMPLE = 50_000  # rows that those are found on
COEFFICIENTS = 20_000_000


@dataclass(frozen=True)
class SparseEncoder:
    """Which of a sparse matrix's columns a data set keeps, and what it reduces them to."""

    width: int  # as given
    columns: Array | None = None  # None for all
    axes: Array | None = None  # (columns, features)
    libsvm: bool = False

    def transform(self, X: Any) -> Array:
        """New rows as arrays, in the form that `dense` gave the pool's."""
        X = self._kept(X)
        return _whole([X])[0] if self.axes is None else X.astype(np.float32) @ self.axes

    def sparse(self, X: Any, kind: np.dtype[Any]) -> Matrix:
        """New rows for a pool that stayed sparse."""
        return _canonical(self._kept(X), kind)

    def _kept(self, X: Any) -> Matrix:
        (X,) = _checked([X], self.width)
        return X if self.columns is None else _columns(X, self.columns)


def from_sparse(pairs: Mapping[str, Pair], task: Task | None, libsvm: bool = False) -> Dataset:
    """A data set of the pool's (X, y) and the others, which is dense where that is faster."""
    n, width = np.shape(pairs["pool"][0])
    parts, used = _checked([X for X, _ in pairs.values()], width), None
    if libsvm or n * width > WHOLE or width > 10_000:
        if not len(used := np.unique(parts[0].indices)):
            raise InputError("The training rows hold only zeros: give features that vary.")
        parts = [_columns(part, used) for part in parts]
    if _small(parts[0]) and not is_thin(parts[0]):
        parts = _whole(parts)
    else:
        parts = [_canonical(part, parts[0].dtype) for part in parts]
    pairs = {role: (X, pairs[role][1]) for role, X in zip(pairs, parts, strict=True)}
    data = assemble(pairs["pool"], pairs.get("validation"), pairs.get("test"), task=task)
    return replace(data.with_task_stated(), encoder=SparseEncoder(width, used, libsvm=libsvm))


def _checked(matrices: Sequence[Any], width: int) -> list[Matrix]:
    from scipy.sparse import csr_array

    parts = [csr_array(matrix) for matrix in matrices]
    for part in parts:
        if part.shape[1] != width:
            raise InputError(
                f"Held-out rows have {part.shape[1]} columns but the training rows have {width}: "
                "give both the same columns."
            )
        if not np.isfinite(part.data).all():
            row = part.indptr.searchsorted(np.isfinite(part.data).argmin(), "right") - 1
            raise InputError(f"Row {row} has a NaN or an infinity: fill it or drop the row.")
    return parts


def too_wide(data: Dataset) -> bool:
    """Whether even one linear model of these sparse columns would fill the memory."""
    return bool(data.pool.X.shape[1] * max(data.n_classes, 10) > COEFFICIENTS)


def dense(data: Dataset) -> Dataset:
    """The same rows as arrays. A matrix too large for that is reduced to its main directions."""
    if not is_sparse(pool := data.pool.X):
        return data
    given = {role: getattr(data, role) for role in ("pool", "valid", "test")}
    roles = {role: rows for role, rows in given.items() if rows is not None}
    parts, notes = [rows.X for rows in roles.values()], list(data.notes)
    encoder = data.encoder
    if _small(pool):
        arrays = _whole(parts)
    else:
        arrays, common, axes = _reduced(parts, notes)
        encoder = encoder if isinstance(encoder, SparseEncoder) else SparseEncoder(pool.shape[1])
        columns = common if encoder.columns is None else encoder.columns[common]
        encoder = replace(encoder, columns=columns, axes=axes)
    new: dict[str, Any] = {k: replace(roles[k], X=X) for k, X in zip(roles, arrays, strict=True)}
    return replace(data, notes=notes, encoder=encoder, **new)


def _small(pool: Matrix) -> bool:
    n, width = pool.shape
    return bool(width <= AXES or (n * width <= WHOLE and width <= 20_000))


def _whole(parts: Sequence[Matrix]) -> list[Array]:
    n, width = parts[0].shape
    check_size("The matrix", max(part.shape[0] for part in parts), width)
    kind = np.float64 if parts[0].dtype == np.float64 and n * width < WHOLE / 5 else np.float32
    return [part.astype(kind).toarray() for part in parts]


def _reduced(parts: Sequence[Matrix], notes: list[str]) -> tuple[list[Array], Array, Array]:
    """The reduced parts, and the columns and axes that made them."""
    n, width = parts[0].shape
    check_size("The reduced matrix", max(part.shape[0] for part in parts), AXES)
    sample = parts[0][:: 1 + n // SAMPLE].astype(np.float32)
    # The axes are dense too, so they are spent on the columns that most rows have.
    common = np.sort(np.argsort(-np.bincount(sample.indices), kind="stable")[: WHOLE // AXES])
    axes = projection(sample[:, common], AXES)
    kept = np.square(sample[:, common] @ axes).sum() / np.square(sample.data).sum()
    notes.append(
        f"Reduced {width:,} sparse columns to their {axes.shape[1]} main directions, which keep "
        f"{kept:.0%} of their squared size."
    )
    return [part[:, common].astype(np.float32) @ axes for part in parts], common, axes


def _canonical(matrix: Any, kind: np.dtype[Any]) -> Matrix:
    """A copy in which equal rows are stored alike, with the short indices that trees need."""
    matrix = matrix.astype(np.float32 if kind == np.float32 else np.float64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def projection(matrix: Any, count: int) -> Array:
    """(columns, at most `count`) main directions of a sparse matrix, the same on every run."""
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(matrix, min(count, *matrix.shape), n_iter=3, random_state=0)[2].T.copy()


def _columns(matrix: Any, used: Array) -> Any:
    """`matrix[:, used]`, without an array as long as the hashed columns are many."""
    cells = matrix.tocoo()
    kept = np.isin(cells.col, used)
    places = (cells.row[kept], used.searchsorted(cells.col[kept]))
    return type(matrix)((cells.data[kept], places), shape=(matrix.shape[0], len(used)))
