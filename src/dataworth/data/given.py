"""From what a Python caller passes to a data set."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dataworth.data.dataset import Dataset, Pair, Task, assemble
from dataworth.data.sparse import from_sparse
from dataworth.data.split_rules import with_cv, with_key_arrays
from dataworth.data.torch_data import as_one_array, from_torch, is_torch_data, scan_given
from dataworth.data.weights import with_arrays
from dataworth.data.without_labels import stand_in_targets, without_labels
from dataworth.errors import InputError
from dataworth.settings import check

TABLE_KEYWORDS = (
    "id",
    "drop",
    "kinds",
    "embed",
    "decimal",
    "day_first",
    "missing",
    "merge_spellings",
    "raw",
)
SPLIT_KEYWORDS = ("valid", "test", "entity", "time", "cv")
DATA_KEYWORDS = (*SPLIT_KEYWORDS, "groups", "weights", "task", "positive", "label", *TABLE_KEYWORDS)


def dataset_from_inputs(
    X: Any, y: Any, expected: Task | None, positive: object = None, cv: Any = None, **keywords: Any
) -> Dataset:
    """`expected` is the task that the learner or the metric implies."""
    entity, time = (keywords.pop(name, None) for name in ("entity", "time"))
    is_table, arrays = _is_table(X := plain(X)), list[dict[str, Any]]()
    for name, key in (("entity", plain(entity)), ("time", plain(time))):
        key = _column_name(X, key)
        if is_table and isinstance(key, str | int):
            keywords[name], key = key, None
        elif is_table and key is not None:
            _check_order(X, key, name)
            keywords |= {"entity": False} if name == "entity" else {}  # so none is looked for
        arrays.append({} if key is None or key is False else {"pool": key})
    if isinstance(X, Dataset) and entity is False and X.entities is not None:
        raise InputError("A data set is already read: give it entity=False there.")
    data = with_key_arrays(_dataset(X, y, expected, **keywords), *arrays)
    return with_cv(data, cv).with_positive(positive)


def holds_only_features(X: Any) -> bool:
    """Whether X is an array, a table or texts, and nothing that might bring its own labels."""
    if isinstance(X := plain(X), list) and X and isinstance(X[0], list):
        return all(isinstance(cell, int | float) for cell in X[0])
    return _is_table(X) or hasattr(X, "shape")


def dataset_from_features(X: Any, **keywords: Any) -> Dataset:
    """`valid` and `test` are features alone too."""
    X = plain(X)
    for role in keywords.keys() & {"valid", "test"}:
        if not holds_only_features(rows := plain(keywords[role])):
            raise InputError(f"The labels are missing: give y, or give {role} without labels too.")
        keywords[role] = rows, stand_in_targets(rows)
    return without_labels(dataset_from_inputs(X, stand_in_targets(X), "regression", **keywords))


def _column_name(X: Any, given: Any) -> Any:
    """The name of a Series that is one of X's columns, which must not be a feature too."""
    in_frame = _is(given, "pandas", "Series") and _is(X, "pandas", "DataFrame")
    return given.name if in_frame and given.equals(X.get(given.name)) else given


def _dataset(
    X: Any,
    y: Any,
    expected: Task | None,
    valid: Any = None,
    test: Any = None,
    groups: Any = None,
    weights: Any = None,
    task: Task | None = None,
    label: Any = None,
    **about_table: Any,
) -> Dataset:
    check("task", task, Task | None)
    if isinstance(X, Dataset):
        if y is not None or valid is not None or test is not None or about_table:
            raise InputError(
                "A data set already holds its labels and held-out rows: give it alone."
            )
        if isinstance(weights, str):
            raise InputError(f"A data set is already read: give it weight={weights!r} there.")
        by_role = {} if weights is None else {"pool": plain(weights)}
        return with_arrays(X.with_groups(plain(groups)), by_role)
    if isinstance(X, str | Path):
        call = f'"images", path="{X}"' if Path(X).is_dir() else f'"table", path="{X}", target={y!r}'
        raise InputError(f"X is a path: give dataworth.dataset({call}) in place of X and y.")
    if y is None and not is_torch_data(X):
        raise InputError("The labels are missing: give X and y.")
    if y is not None and is_torch_data(X):
        raise InputError("A Dataset holds its own labels: leave y out, or name them with label=.")
    roles = {"pool": X if y is None else (X, y), "validation": valid, "test": test}
    by_role = {} if weights is None else {"pool": plain(weights)}
    for role, part in roles.items():
        if role != "pool" and isinstance(part, tuple | list) and len(part) == 3:
            roles[role] = part[:2]
            by_role |= {} if part[2] is None else {role: plain(part[2])}
    if y is None:
        for keyword in about_table:
            raise InputError(f"{keyword}= is for tables and texts: leave it out.")
        parts = {role: _as_torch_data(role, part) for role, part in roles.items()}
        data = from_torch(parts, label, task or expected)
        return with_arrays(data.with_groups(plain(groups)), by_role)
    if label is not None:
        raise InputError("label= is for a Dataset or a DataModule: leave it out.")
    pairs = {role: _pair(role, part, y) for role, part in roles.items() if part is not None}
    X, task = pairs["pool"][0], task or expected
    if _is_table(X):
        from dataworth.data.readers.tables.frames import from_frames

        groups = _column_name(X, groups)
        for role, own in by_role.items():
            _check_order(pairs[role][0], own, "weights")
        if isinstance(groups, str | int):
            return from_frames(pairs, by_role, task=task, group=groups, **about_table)
        _check_order(X, groups, "groups")
        for X_part, y_part in pairs.values():
            _check_order(X_part, y_part, "y")
        data = from_frames(pairs, by_role, plain(groups), task=task, **about_table)
        return data.with_groups(plain(groups))
    for keyword in about_table:
        raise InputError(f"{keyword}= is for tables and texts: give a DataFrame, or leave it out.")
    if any(_is(part, "scipy.sparse", "sparray", "spmatrix") for part, _ in pairs.values()):
        data = from_sparse(pairs, task)
    else:
        data = assemble(pairs["pool"], pairs.get("validation"), pairs.get("test"), task=task)
        data = data.with_task_stated()
    if _is(y, "pandas", "Series") and y.index.is_unique:
        from dataworth.data.readers.tables.build import as_ids

        data = replace(data, ids=as_ids(y.index))
    return with_arrays(data.with_groups(plain(groups)), by_role)


def _pair(role: str, part: Any, pool_y: Any) -> Pair:
    if is_torch_data(part):  # held-out rows beside arrays
        streamed, labels = scan_given(part)
        part = as_one_array(streamed), labels
    elif isinstance(pool_y, str | int) and not isinstance(part, tuple | list):
        part = (part, pool_y)  # a table that holds its own labels, as the pool does
    if not isinstance(part, tuple | list) or len(part) != 2:
        keyword = "valid" if role == "validation" else role
        raise InputError(f"{keyword} must be a pair: give {keyword}=(X_{keyword}, y_{keyword}).")
    return plain(part[0]), plain(part[1])


def _as_torch_data(role: str, part: Any) -> Any:
    """Held-out arrays beside a Dataset become one too."""
    if part is None or is_torch_data(part):
        return part
    X, y = _pair(role, part, None)
    return list(zip(np.asarray(X), np.asarray(y).tolist(), strict=True))


def plain(part: Any) -> Any:
    """NumPy, SciPy or pandas, from whatever else holds numbers."""
    if _is(part, "torch", "Tensor"):
        part = part.detach().cpu()
        part = part.float() if part.is_floating_point() and part.element_size() < 4 else part
        if part.layout == sys.modules["torch"].strided or part.ndim != 2:
            return part.to_dense().numpy()
        from scipy.sparse import coo_array

        part = part.to_sparse_coo().coalesce()
        return coo_array((part.values().numpy(), tuple(part.indices().numpy())), tuple(part.shape))
    if _is(part, "PIL.Image", "Image"):
        pixels = np.asarray(part if part.mode == "L" else part.convert("RGB"), np.float32)
        return np.atleast_3d(pixels).transpose(2, 0, 1) / 255
    part = part.collect() if _is(part, "polars", "LazyFrame") else part
    return part.to_pandas() if hasattr(part, "to_pandas") else part  # Polars and Arrow


def _is_table(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], str | dict)
    if isinstance(X, np.ndarray):
        return X.ndim == 1 and X.size > 0 and isinstance(X[0], str)
    return _is(X, "pandas", "DataFrame", "Series")


def _check_order(X: Any, other: Any, name: str) -> None:
    """Rows pair up by position. The same index in another order means that one was shuffled."""
    if all(_is(part, "pandas", "DataFrame", "Series") for part in (X, other)):
        own, theirs = X.index, other.index
        if len(own) == len(theirs) and not own.equals(theirs) and set(own) == set(theirs):
            raise InputError(
                f"X and {name} have the same index in different orders: give "
                f"{name}.loc[X.index] to pair them by index, or {name}.to_numpy() by position."
            )


def _is(thing: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(thing, tuple(getattr(loaded, c) for c in classes))
