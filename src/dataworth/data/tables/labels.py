"""The target column: classes or numbers, with the spellings of one label taken together."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Bools, Floats
from dataworth.data.dataset import Task, infer_task
from dataworth.data.tables.column import Column
from dataworth.data.tables.kinds import are_numbers
from dataworth.data.tables.limits import CLASSES
from dataworth.data.tables.numbers import Habits, numbers
from dataworth.errors import InputError


@dataclass(frozen=True)
class Labels:
    y: dict[str, Array]  # by role, for every row: a class number or a number, and NaN for none
    classes: Array | None

    def known(self, role: str) -> Bools:
        return ~np.isnan(self.y[role])


def read_labels(
    columns: Mapping[str, Column], habits: Mapping[str, Habits], task: Task | None, notes: list[str]
) -> Labels:
    pool = columns["pool"]
    if not pool.filled:
        raise InputError(f"Column {pool.name!r} is empty: name the column that holds the labels.")
    values = numbers(pool, habits["pool"], sure=False)
    numeric = are_numbers(pool, values) and not np.isinf(values).all()
    if task == "regression" and not numeric:
        raise InputError(
            f"Column {pool.name!r} has {pool.example(np.isnan(values) & ~pool.gap)}, but "
            "regression needs numbers: use a classifier, or name another data.target."
        )
    if task is None:
        task = _task(values[pool.codes]) if numeric and not pool.declared_category else None
    if task == "regression":
        y = {role: _targets(column, habits[role], notes) for role, column in columns.items()}
        notes.append(
            f"Regression on {pool.name!r}, from {np.nanmin(y['pool']):g} to "
            f"{np.nanmax(y['pool']):g} (data.task=classification overrides this)."
        )
        return Labels(y, None)
    labels = _classes(columns, habits, numeric, notes)
    assert labels.classes is not None
    names = ", ".join(repr(name)[:40] for name in labels.classes[:12].tolist())
    override = " (data.task=regression overrides this)" if numeric else ""
    more = ", ..." if len(labels.classes) > 12 else ""
    notes.append(
        f"Classification of {pool.name!r} into {len(labels.classes)} classes{override}: "
        f"{names}{more}."
    )
    return labels


def _task(values: Floats) -> Task:
    values = values[np.isfinite(values)]
    whole = not (values % 1).any() and np.abs(values).max() < 2**62
    return infer_task(values.astype(np.int64) if whole else values)


def _targets(column: Column, habits: Habits, notes: list[str]) -> Floats:
    values = numbers(column, habits)
    if np.isinf(values).any():
        raise InputError(
            f"Column {column.name!r} has {column.example(np.isinf(values))}, an infinite target: "
            "replace it or empty the cell."
        )
    if len(np.unique(values[~np.isnan(values)])) < 2 and column.filled > 1:
        raise InputError(f"Column {column.name!r} has no two different numbers: name another.")
    if (bad := np.isnan(values) & ~column.gap).any():
        notes.append(
            f"Column {column.name!r}: {column.rows(bad):,} of its cells are no numbers and count "
            f"as no label, such as {column.example(bad)}."
        )
    return values[column.codes]


def _classes(
    columns: Mapping[str, Column], habits: Mapping[str, Habits], numeric: bool, notes: list[str]
) -> Labels:
    keys = {role: _keys(column, habits[role], numeric) for role, column in columns.items()}
    counts: dict[str, Counter[object]] = {role: Counter() for role in columns}
    spelling: dict[object, object] = {}
    for role, column in columns.items():
        cells = zip(keys[role], column.spelt(keys[role]), column.counts, column.gap, strict=True)
        for key, spelt, count, gap in cells:
            if not gap:
                counts[role][key] += count
                spelling.setdefault(key, spelt)
    _check_classes(columns["pool"].name, counts, spelling, notes)
    # A class that only held-out rows have comes last, so that it moves none of the pool's.
    order = sorted(spelling, key=lambda k: (k not in counts["pool"], isinstance(k, str), k))
    place = {key: number for number, key in enumerate(order)}
    y = {
        role: np.array([place.get(key, np.nan) for key in keys[role]], np.float64)[column.codes]
        for role, column in columns.items()
    }
    return Labels(y, np.array([spelling[key] for key in order]))


def _keys(column: Column, habits: Habits, numeric: bool) -> Array:
    """Equal for two spellings of a label. Numbers stay numbers, so that 10 sorts after 9."""
    keys = column.keys.to_numpy(object, copy=True)
    if numeric:
        values = numbers(column, habits, sure=False)
        exact = np.abs(values) < 2**53
        keys[exact] = values[exact]
    return keys


def _check_classes(
    name: str,
    counts: Mapping[str, Counter[object]],
    spelling: Mapping[object, object],
    notes: list[str],
) -> None:
    own = counts["pool"]
    usual = spelling[own.most_common(1)[0][0]]
    if len(own) < 2:
        raise InputError(f"Column {name!r} holds only the class {usual!r}: give at least two.")
    if len(own) > min(CLASSES, max(20, 0.6 * own.total())):
        raise InputError(
            f"Column {name!r} has {len(own):,} distinct labels in {own.total():,} rows, too many "
            f"to be classes (the limit is {CLASSES:,}): check data.target, or for numbers give "
            "data.task=regression."
        )
    for role, theirs in counts.items():
        if strange := Counter({key: count for key, count in theirs.items() if key not in own}):
            share, label = strange.total() / theirs.total(), spelling[strange.most_common(1)[0][0]]
            # A class that vanishes as another appears has been renamed.
            vanished = any(
                key not in theirs and count * theirs.total() > 3 * own.total()
                for key, count in own.items()
            )
            if share > 0.25 or vanished:
                raise InputError(
                    f"The {role} rows have the label {label!r}, but the training rows have only "
                    f"labels such as {usual!r}: spell them alike."
                )
            notes.append(
                f"{strange.total():,} {role} rows have a label that no training row has, "
                f"such as {label!r}."
            )
