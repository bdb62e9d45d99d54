"""The target column as classes or numbers, and the levels of any column of categories."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.data.dataset import check_class_count
from dataworth.data.readers.tables.column import Column, with_gaps
from dataworth.data.readers.tables.kinds import are_codes, are_numbers
from dataworth.data.readers.tables.limits import CLASSES
from dataworth.data.readers.tables.numbers import NumberFormat, check_currency
from dataworth.data.readers.tables.spellings import family, fold, merge_spellings
from dataworth.data.task import infer_task
from dataworth.errors import InputError, unknown


@dataclass(frozen=True)
class Levels:
    """The usual spelling of each of the pool's cells. That of a gap is empty."""

    usual: dict[str, str]
    exact: bool  # if the pool tells `K` from `k`, no new spelling is taken for a known one

    @classmethod
    def fit(cls, pool: Column, notes: list[str], stop: bool = True) -> Self:
        cells = list(zip(pool.spellings, pool.counts.tolist(), pool.gap, strict=True))
        merge = False if pool.categorical else pool.options.merge_spellings
        counts = {spelling: count for spelling, count, gap in cells if not gap}
        usual = merge_spellings(counts, f"Column {pool.name!r}", merge, notes, stop)
        names = set(usual.values())
        exact = pool.options.merge_spellings is False or len({*map(family, names)}) < len(names)
        return cls({spelling: usual.get(spelling, "") for spelling, *_ in cells}, exact)

    def transform(self, column: Column, notes: list[str]) -> list[str]:
        """Each distinct cell's usual spelling, or its own if the pool has none like it."""
        names = [self.usual.get(spelling) for spelling in column.spellings]
        known = (
            {family(n): n for n in self.usual.values()} if None in names and not self.exact else {}
        )
        merged = []
        for i in (i for i, name in enumerate(names) if name is None):
            spelling = column.spellings[i]
            names[i] = "" if column.gap[i] else known.get(family(spelling), spelling)
            if names[i] not in ("", spelling):
                merged.append(f"{spelling!r} ({column.counts[i]:,}) as {names[i]!r}")
        if merged:
            notes.append(f"Column {column.name!r} of other rows: read {', '.join(merged)}.")
        return list(map(str, names))

    def counts(self, column: Column) -> Counter[str]:
        counts = Counter[str]()
        for name, count in zip(self.transform(column, []), column.counts.tolist(), strict=True):
            counts[name] += count
        return counts


@dataclass(frozen=True)
class Classes:
    levels: Levels
    names: list[str]  # by class number

    def transform(self, column: Column, notes: list[str]) -> Floats:
        """Each row's class number, or NaN."""
        numbers = {"": np.nan} | {name: number for number, name in enumerate(self.names)}
        names = self.levels.transform(column, notes)
        for name in set(names) - numbers.keys():
            raise unknown("label among the new rows:", name, self.names)
        note_gap_words(column, names, "label", notes)
        return np.array([numbers[name] for name in names], np.float64)[column.codes]


@dataclass(frozen=True)
class Targets:
    format: NumberFormat

    def transform(self, column: Column, notes: list[str]) -> Floats:
        """Each row's number, or NaN."""
        values = self.format.read(column)
        return with_gaps(column, values, column.tame_range(values), notes)[column.codes]


def fit_labels(
    columns: dict[str, Column], notes: list[str]
) -> tuple[Classes | Targets, Array | None]:
    """The target's encoder, from its column in each role, and the classes as the user has them."""
    pool = columns["pool"]
    if not pool.filled or pool.vectors:
        raise InputError(f"Column {pool.name!r} is empty or holds lists: name that of the labels.")
    form, task = NumberFormat.fit(pool), pool.options.task
    values = form.read(pool, sure=False)
    numeric = are_numbers(pool, values) and not np.isinf(values).all()
    if task == "regression" and not numeric:
        raise InputError(
            f"Column {pool.name!r} has {pool.example(np.isnan(values) & ~pool.gap)}, but "
            "regression needs numbers: use a classifier, or name another data.target."
        )
    declared = pool.categorical or (pool.typed and not pool.numeric and len(values) <= 20)
    if task is None and numeric and not declared and not are_codes(pool, values):
        task = infer_task(values[pool.codes][np.isfinite(values)[pool.codes]], pool.name)
    if task == "regression":
        if len(np.unique(values[~np.isnan(values)])) < 2:
            raise InputError(f"Column {pool.name!r} has no two different numbers: name another.")
        check_currency(pool)
        return Targets(form), None
    if len(values) > 10 * CLASSES:  # far too many, and slow to compare
        check_class_count(f"Column {pool.name!r}", len(values), len(pool.codes))
    levels = Levels.fit(pool, notes)
    counts = {role: levels.counts(column) for role, column in columns.items()}
    for count in counts.values():
        del count[""]
    _check_classes(pool.name, counts, notes)
    # Numbers sort as numbers. A class that only held-out rows have moves none of the pool's.
    rank = {s: v for s, v in zip(pool.spellings, values, strict=True) if numeric and abs(v) < 2**53}
    everyone = {name for count in counts.values() for name in count}
    names = sorted(
        everyone, key=lambda n: (n not in counts["pool"], rank.get(n, np.inf), fold(n), n)
    )
    stored: dict[str, object] = {}
    for column in reversed(columns.values()):
        if pool.distinct.dtype.kind in "biuf":
            stored |= dict(zip(column.spellings, column.distinct.tolist(), strict=True))
    return Classes(levels, names), np.array([stored.get(name, name.strip()) for name in names])


def note_gap_words(column: Column, names: list[str], what: str, notes: list[str]) -> None:
    """A word such as NA may have been meant as a name."""
    if (worded := np.array([not name for name in names]) & column.matches(".*[a-z].*")).any():
        words = ", ".join(
            f"{column.spellings[i]!r} ({column.counts[i]:,})" for i in np.flatnonzero(worded)
        )
        notes.append(
            f"Column {column.name!r}: took {words} for no {what} (data.missing=[] keeps them)."
        )


def _check_classes(name: str, counts: dict[str, Counter[str]], notes: list[str]) -> None:
    pool = counts["pool"]
    usual = pool.most_common(1)[0][0]
    if len(pool) < 2:
        raise InputError(f"Column {name!r} holds only the class {usual!r}: give at least two.")
    check_class_count(f"Column {name!r}", len(pool), pool.total())
    for role, theirs in counts.items():
        if strange := Counter({label: n for label, n in theirs.items() if label not in pool}):
            label = strange.most_common(1)[0][0]
            # A class that vanishes as another appears has been renamed.
            expected = (
                n * theirs.total() / pool.total() for k, n in pool.items() if k not in theirs
            )
            if strange.total() > 0.25 * theirs.total() or max(expected, default=0) > 3:
                raise InputError(
                    f"The {role} rows have the label {label!r}, but the training rows have only "
                    f"labels such as {usual!r}: spell them alike."
                )
            notes.append(
                f"{strange.total():,} {role} rows have a label that no training row has, "
                f"such as {label!r}."
            )
