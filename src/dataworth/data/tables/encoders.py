"""From a column to features. An encoder is fitted on the pool, and then applied to any rows.

Each gives features for a column's distinct cells, so that copies of a cell stay exact copies.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from dataworth.arrays import Array, Floats
from dataworth.data.embed import embed_texts
from dataworth.data.sparse import projection
from dataworth.data.tables.column import Column
from dataworth.data.tables.dates import counted_days, days
from dataworth.data.tables.kinds import LEVELS
from dataworth.data.tables.numbers import Habits, numbers
from dataworth.errors import InputError

Encoder = Callable[[Column, Habits], Array]  # (distinct cells, features)

CLIP = 20.0  # standard deviations, past which one wild cell would steer every fit
TOPICS = 128  # features of a text column, at most
TEXT_NORM = 4.0  # a text counts for as much as 16 standardised numbers


def number(pool: Column, habits: Habits, notes: list[str]) -> Encoder:
    scale = _scaler(_finite(pool, numbers(pool, habits), notes), pool)
    return lambda column, habits: scale(_finite(column, numbers(column, habits)))


def date(pool: Column, habits: Habits, notes: list[str]) -> Encoder:
    """The date on a line, and on the circles of the year, the week and the day."""
    known = _finite(pool, _days(pool, habits), notes)
    scale, span = _scaler(known, pool), np.nanmax(known) - np.nanmin(known)
    timed = len(np.unique(np.round(known[~np.isnan(known)] % 1, 5))) > 1
    periods = np.array([p for p in (365.2425, 7.0) if span > p] + [1.0] * timed)

    def encode(column: Column, habits: Habits) -> Array:
        found = _finite(column, _days(column, habits))
        turns = 2 * np.pi * found[:, None] / periods
        return np.hstack([scale(found), *map(np.nan_to_num, (np.sin(turns), np.cos(turns)))])

    return encode


def category(pool: Column, habits: Habits, notes: list[str]) -> Encoder:
    """A feature for each category, a gap among them, and one for all that are too rare."""
    counts = pd.Series(pool.counts).groupby(pool.keys).sum()  # in the order of the keys
    common = counts.nlargest(LEVELS)
    levels = (common[common > 1] if len(counts) > LEVELS else counts).index.sort_values()
    if len(counts) > LEVELS:
        notes.append(
            f"Column {pool.name!r} has {len(counts):,} categories: all but the {len(levels)} "
            "commonest count as one."
        )
    # The last row is for a category that has no feature of its own.
    table = np.eye(len(levels) + 1, len(levels) + (len(counts) > LEVELS), dtype=np.float32)
    table = table[:, 1:] if len(counts) == 2 else table
    return lambda column, _: table[levels.get_indexer(column.keys)]


def text(pool: Column, habits: Habits, notes: list[str]) -> Encoder:
    """The main directions of the words' TF-IDF weights."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = _texts(pool)
    sample = sorted(set(texts))
    sample = sample[:: 1 + len(sample) // 30_000]
    spaced = np.mean([" " in text for text in sample]) > 0.5
    unit = {"token_pattern": r"\w+|[^\w\s]"} if spaced else {"analyzer": "char"}
    words = TfidfVectorizer(
        sublinear_tf=True, ngram_range=(1, 1 if spaced else 3), max_features=30_000, **unit
    )
    weights = words.fit_transform(sample)
    axes = projection(weights, min(TOPICS, max(len(sample) // 4, 2)))
    axes *= TEXT_NORM / np.linalg.norm(weights @ axes, axis=1).mean()
    return lambda column, _: words.transform(_texts(column)) @ axes


def embedded(model: str) -> Callable[[Column, Habits, list[str]], Encoder]:
    def encode(column: Column, _: Habits) -> Array:
        words = column.words.mask(column.gap, "").str.normalize("NFC")
        features = embed_texts(words.tolist(), model)
        return features * (TEXT_NORM / np.linalg.norm(features, axis=1, keepdims=True))

    return lambda *_: encode


def _texts(column: Column) -> list[str]:
    return column.keys.str.slice(0, 20_000).tolist()


def _days(column: Column, habits: Habits) -> Floats:
    if column.distinct.dtype.kind not in "Mm":
        values = numbers(column, habits, sure=False)
        if column.rows(~np.isnan(values)) > column.filled / 2:
            counted = counted_days("date", values)
            return values if counted is None else counted
    return days(column, habits)


def _finite(column: Column, values: Floats, notes: list[str] | None = None) -> Floats:
    if np.isinf(values).any():
        raise InputError(
            f"Column {column.name!r} has {column.example(np.isinf(values))}, an infinite number: "
            "replace it, empty the cell, or leave the column out with data.drop."
        )
    if np.isnan(values).any() and (bad := np.isnan(values) & ~column.gap).any():
        if np.isnan(values).all():
            raise InputError(
                f"Column {column.name!r} should hold numbers or dates, but has "
                f"{column.example(bad)}: check the columns' order, or data.kinds."
            )
        if notes is not None:
            notes.append(
                f"Column {column.name!r}: {column.rows(bad):,} of its cells could not be read and "
                f"count as gaps, such as {column.example(bad)}."
            )
    return values


def _scaler(known: Floats, pool: Column) -> Callable[[Floats], Array]:
    """Standardises, and fills a gap with the mean. If the pool has gaps, a feature marks them."""
    read = ~np.isnan(known)
    # Dividing first keeps the squares of huge numbers finite.
    size = np.abs(known[read]).max(initial=0) or 1.0
    values, weights = known[read] / size, pool.counts[read]
    mean = np.average(values, weights=weights)
    centre, spread = mean, np.average((values - mean) ** 2, weights=weights) ** 0.5 or 1.0
    if len(np.unique(values)) == 2:  # a flag stays 0 or 1, however rare it is
        centre, spread = values.min(), np.ptp(values)

    def scale(cells: Floats) -> Array:
        gaps = np.isnan(cells)
        scaled = ((np.where(gaps, mean, cells / size) - centre) / spread).clip(-CLIP, CLIP)
        return np.column_stack([scaled] if read.all() else [scaled, gaps])

    return scale
