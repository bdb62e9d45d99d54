"""Rows whose predictions are to be explained, encoded as the pool was. They may lack labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints, Matrix
from dataworth.data.dataset import FIELDS, Dataset, Rows, checked_features
from dataworth.data.given import plain
from dataworth.data.matrices import is_sparse
from dataworth.data.readers.arrays import new_rows
from dataworth.data.readers.image_encoder import ImageEncoder
from dataworth.data.readers.image_folders import SUFFIXES, list_images
from dataworth.data.readers.table import table_path
from dataworth.data.readers.tables.build import as_ids, row_ids
from dataworth.data.readers.tables.files import read_table
from dataworth.data.readers.tables.frames import as_table
from dataworth.data.readers.tables.layout import Table
from dataworth.data.readers.tables.libsvm import read_libsvm
from dataworth.data.readers.tables.table_encoder import TableEncoder
from dataworth.data.scan import scan, stacking
from dataworth.data.sparse import SparseEncoder
from dataworth.data.streamed import Streamed, fields, main_input
from dataworth.data.torch_data import as_one_array, is_torch_data, scan_given
from dataworth.errors import InputError, unknown
from dataworth.files import existing_file

if TYPE_CHECKING:
    import pandas as pd

SETTING = "query.path"


@dataclass(frozen=True, eq=False)
class Queries:
    """They are the pool of `data`, so that a page shows them as it shows training rows."""

    data: Dataset
    labelled: Bools  # where this is false, `rows.y` is 0 and means nothing

    @property
    def rows(self) -> Rows:
        return replace(self.data.pool, weights=None)

    def __len__(self) -> int:
        return len(self.labelled)

    def take(self, which: Ints) -> "Queries":
        return Queries(self.data.take(which), self.labelled[which])

    @classmethod
    def of_role(cls, data: Dataset, role: str) -> "Queries":
        """The "pool", "validation" or "test" rows."""
        rows: Rows = getattr(data, FIELDS[role])
        labelled = np.ones(len(rows), bool)
        if role == "pool":
            return cls(data, labelled)
        ids, cells = data.test_ids if role == "test" else None, None
        table, files = (data.held_out or {}).get(role), (data.held_out_pictures or {}).get(role)
        if isinstance(data.encoder, TableEncoder) and table and len(table.cells) == len(rows):
            ids, cells = row_ids(data.encoder.columns(table)), _cells(data, data.encoder, table)
        if files is not None and ids is None:
            ids = np.array(["/".join(Path(file).parts[-2:]) for file in files], object)
        ids = np.arange(len(rows)) if ids is None else ids
        shown = Dataset(rows, None, None, data.classes, ids, role, cells=cells, pictures=files)
        return cls(shown, labelled)


def with_queries(data: Dataset, source: object, notes: list[str]) -> tuple[Dataset, Bools]:
    """With `source` in place of the test rows, and which of those have a label.

    It is a path, (X, y) or X alone.
    """
    encoder, pictures, ids = data.encoder, None, None
    if isinstance(encoder, TableEncoder):
        table = _table(encoder, source)
        columns, everyone = encoder.columns(table), np.arange(len(table.cells))
        notes += table.notes
        X, y = encoder.transform(table, everyone, notes), np.full(len(everyone), np.nan)
        if encoder.target in columns:
            y = encoder.labels.transform(columns.column(encoder.target), notes)
        data = replace(data, held_out={**(data.held_out or {}), "test": table})
    elif is_torch_data(source):
        X, labels = _of_dataset(data, source)
        y = _targets(data, labels, len(X))
    else:
        if not isinstance(source, str | Path):
            given, labels = _pair(source)
            ids = as_ids(labels.index) if hasattr(labels, "iloc") else None
        elif isinstance(encoder, ImageEncoder):
            pictures, labels, ids = _image_files(source, notes)
            given = encoder.transform(pictures.tolist())
        elif isinstance(encoder, SparseEncoder) and encoder.libsvm:
            given, labels = read_libsvm(existing_file(SETTING, str(source)), encoder.width)
        else:
            given, labels = new_rows(existing_file(SETTING, str(source)))
        X = _features(data, given)
        y = _targets(data, labels, X.shape[0])
    rows = Rows(X, np.nan_to_num(y).astype(data.pool.y.dtype))
    files = None if pictures is None else {"test": pictures}
    return replace(data, test=rows, test_ids=ids, held_out_pictures=files), ~np.isnan(y)


def _of_dataset(data: Dataset, source: object) -> tuple[Matrix, Array | None]:
    """The rows and the labels of a torch Dataset or a DataLoader, in the pool's form."""
    pool = data.pool.X
    X, labels = scan_given(source, None if data.has_labels else False)
    if data.is_streamed and pool.label in fields(X.batch(slice(0, 1))) and X.label != pool.label:
        X, labels = scan_given(source, pool.label)
    if not data.is_streamed or (labels is None and data.has_labels):
        return _features(data, as_one_array(X)), labels
    return Streamed.of(replace(X.parts[0], finish=pool.parts[0].finish)), labels


def _pair(source: Any) -> tuple[Any, Any]:
    if not isinstance(source, tuple):
        return plain(source), None
    if len(source) != 2:
        raise InputError("queries must be rows or a pair: give queries=Xq or queries=(Xq, yq).")
    return plain(source[0]), plain(source[1])


def _table(encoder: TableEncoder, source: object) -> Table:
    if isinstance(source, str | Path):
        return read_table(table_path(SETTING, str(source)), encoder.options)
    (X, y), target = _pair(source), encoder.names[encoder.target]
    features = [name for name in encoder.names if name != target]
    if len(features) == 1 and isinstance(X, list) and all(isinstance(x, str) for x in X):
        X = {features[0]: X}
    return as_table(X, y, features, target, "q")


def _cells(data: Dataset, encoder: TableEncoder, table: Table) -> "pd.DataFrame":
    """Under the pool's column names, with gaps for a column that the table lacks."""
    import pandas as pd

    assert data.cells is not None
    columns, names = encoder.columns(table), data.cells.columns
    present = {name: columns.cells(i) for i, name in enumerate(names) if i in columns}
    return pd.DataFrame(present).reindex(columns=names)


def _image_files(source: str | Path, notes: list[str]) -> tuple[Array, Array, Array]:
    """Paths, labels and ids. An image outside any class folder has no label."""
    root = Path(source).expanduser().absolute()
    if root.is_file() and root.suffix.lower() in SUFFIXES:
        root, files = root.parent, [Path(root.name)]
    elif not (files := list_images(root, notes, in_classes=False)):
        raise InputError(f"{SETTING}={source} has no images: give one, or a folder of them.")
    labels = np.array([file.parts[0] if file.parts[1:] else None for file in files], object)
    ids = np.array([file.as_posix() for file in files], object)
    return np.array([str(root / file) for file in files]), labels, ids


def _features(data: Dataset, X: Any) -> Matrix:
    pool = data.pool.X
    if isinstance(data.encoder, SparseEncoder):
        X = data.encoder.sparse(X, pool.dtype) if is_sparse(pool) else data.encoder.transform(X)
    elif hasattr(X, "toarray"):
        X = X.toarray()
    X = checked_features("Xq", X)
    X = X[None] if X.shape == pool.shape[1:] else X  # one row
    if X.shape[1:] != pool.shape[1:] or not X.shape[0]:
        raise InputError(
            f"The queries have shape {X.shape}: give one or more rows of shape {pool.shape[1:]}, "
            "like the training rows."
        )
    return _as_main_inputs(X, pool) if data.is_streamed else X.astype(pool.dtype)


def _as_main_inputs(X: Array, pool: Streamed) -> Streamed:
    """Each query takes the place of the main input in a copy of the pool's first item."""
    own = pool.parts[0]
    item = pool.batch(slice(0, 1))
    if pool.label is None or own.collate is not stacking:
        raise InputError("These rows have a form of their own: give the queries as a Dataset.")
    main, parts = main_input(item, pool.label), fields(item)
    rows = [
        {key: main.new_tensor(x) if part is main else part[0] for key, part in parts.items()}
        for x in X
    ]
    items = rows if isinstance(item, Mapping) else [list(row.values()) for row in rows]
    return scan(items, label=pool.label)[0]


def _targets(data: Dataset, labels: Any, count: int) -> Floats:
    """Class numbers or numbers, and NaN for a row with no label."""
    import pandas as pd

    cells = np.full(count, None) if labels is None else np.ravel(labels)
    if len(cells) != count:
        raise InputError(f"There are {count} queries and {len(cells)} labels: give one each.")
    y, known = np.full(count, np.nan), ~pd.isna(cells)
    if data.classes is None:
        y[known] = pd.to_numeric(cells[known], errors="coerce")
        if not np.isfinite(y[known]).all():
            raise InputError("A query's target is no finite number: correct it, or give None.")
        return y
    numbers = {label: number for number, label in enumerate(data.classes.tolist())}
    for label in set(cells[known].tolist()) - numbers.keys():
        raise unknown("label among the queries:", label, map(str, numbers))
    y[known] = [numbers[label] for label in cells[known].tolist()]
    return y
