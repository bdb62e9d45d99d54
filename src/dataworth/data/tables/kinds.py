"""What each column holds. Judged on the pool's cells and names alone, never on labels."""

import re
from typing import Literal

import numpy as np

from dataworth.arrays import Floats
from dataworth.data.tables.column import Column, flags
from dataworth.data.tables.dates import are_dates, counted_days
from dataworth.data.tables.layout import key
from dataworth.data.tables.numbers import Habits, numbers

Kind = Literal["number", "category", "date", "text"]
Unused = Literal["identifier", "constant"]

LEVELS = 100  # the commonest categories of a column that get a feature each
ID_NAME = re.compile(r"(^|[ .-])(id|uuid|guid)$|^id[ .-]|^(user|customer|row|patient|order)id$")
SERIAL_NAME = re.compile(r"(^|[ .-])(no|nr|nbr|num|number|key|code|#)\.?$")
INDEX_NAME = re.compile(r"(unnamed: \d+|index|idx|row|row ?names?|level 0)?")
# Among numbers these can only be gaps.
NO_NUMBER = ["-", "--", ".", "none", "nil", "missing", "unknown"]


def kind_of(column: Column, habits: Habits, unique: Kind | Unused = "identifier") -> Kind | Unused:
    if len(column.distinct) < 2:
        return "constant"
    if column.distinct.dtype.kind in "bMm":
        return "category" if column.distinct.dtype.kind == "b" else "date"
    name = key(re.sub(r"([a-z])([A-Z])", r"\1 \2", column.name))
    values = numbers(column, habits, sure=False)
    if not column.declared_category and are_numbers(column, values):
        return _kind_of_numbers(column, name, values)
    levels = column.keys[~column.gap].nunique()
    if levels + column.gap.any() < 2:
        return "constant"
    if ID_NAME.search(name) and _names_rows(levels, column.filled):
        return "identifier"
    if column.declared_category:
        return "category"
    if are_dates(column):
        return "date"
    words = column.words[~column.gap]
    varied = levels > LEVELS or levels > max(0.5 * column.filled, 5)
    unspaced = words.str.contains("[\u0e00-\u0e7f\u3040-\u9fff]{5}").mean() > 0.5
    if varied and (words.str.count(" ").mean() >= 1.5 or words.str.len().mean() > 70 or unspaced):
        return "text"
    # Copies of rows repeat an identifier too.
    return unique if levels > max(0.7 * column.filled, 10) else "category"


def are_numbers(column: Column, values: Floats) -> bool:
    """Whether the cells that are no numbers are slips, rather than a sign of categories."""
    read = ~np.isnan(values)
    if read.all() or column.typed or not read.any():
        return bool(read.any())
    bad = ~read & ~column.gap & ~flags(column.keys.isin(NO_NUMBER))
    if (bad & (column.counts > 1) & flags(column.keys.str.fullmatch(r"[a-z]+\d[\d.]*"))).sum() > 9:
        return False  # codes, such as the diagnoses 250.83 and V57
    wrong, right = column.rows(bad), column.rows(read)
    few = wrong <= max(0.1 * (wrong + right), min(3, right / 3))
    return bool(few or (read.sum() > 20 and bad.sum() <= 5))


def _kind_of_numbers(column: Column, name: str, values: Floats) -> Kind | Unused:
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) == 1 and not np.isnan(values).any():
        return "constant"
    if counted_days(name, values) is not None:
        return "date"
    if len(distinct) < 3 or not np.isfinite(distinct).all() or (distinct % 1).any():
        return "number"
    filled = column.rows(~np.isnan(values))
    if ID_NAME.search(name):
        return "identifier" if _names_rows(len(distinct), filled) else "category"
    unique = len(distinct) > 0.95 * filled
    counter = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    if unique and (INDEX_NAME.fullmatch(name) or (counter and len(distinct) > 10)):
        return "identifier"
    if unique and distinct[0] >= 1e8 and np.ptp(np.floor(np.log10(distinct))) == 0:
        return "identifier"  # such as account numbers, which are long and all of one length
    if SERIAL_NAME.search(name) and len(distinct) > max(0.5 * filled, 20):
        return "identifier"
    if not column.typed and flags(column.words.str.fullmatch(r"0\d{3,}")).any():
        return "identifier" if unique else "category"  # such as postcodes
    return "number"


def _names_rows(levels: int, filled: int) -> bool:
    """A column called an id names rows or people, unless it has few values, as `store_id` has."""
    return levels > min(LEVELS, 0.5 * filled)
