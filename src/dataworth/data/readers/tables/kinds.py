"""What each column holds. Judged on the pool's cells and names alone, never on labels."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from dataworth.arrays import Floats
from dataworth.data.readers.tables.column import Column
from dataworth.data.readers.tables.dates import are_dates, counted_days
from dataworth.data.readers.tables.layout import key
from dataworth.data.readers.tables.numbers import NumberFormat, check_currency
from dataworth.data.readers.tables.options import Kind
from dataworth.data.readers.tables.spellings import family, merge_spellings
from dataworth.errors import InputError

Use = Kind | Literal["vector", "identifier", "constant"]

LEVELS = 100  # the commonest categories of a column that get a feature each
ID_NAME = re.compile(r"(^|[ .-])(id|uuid|guid)$|^id[ .-]|^(user|customer|row|patient|order)id$")
INDEX_NAME = re.compile(r"(unnamed: \d+|index|idx|row|row ?names?|level 0)?")
ENTITY = "user|customer|client|member|patient|subject|employee|order|invoice|account|serial"
SERIAL_NAME = re.compile(rf"[ .-](no|nr|nbr|key|#)\.?$|\b({ENTITY}) ?(num|number|code)$")
MAYBE_SERIAL_NAME = re.compile(r"\b(no|nr|num|number|key|code|account|phone)\.?$")
DATE_NAME = re.compile(
    r"^date\b|(?<!to )\b(date|datetime|birthday)$|^(created|updated|joined)$| (at|on)$"
)
EPOCH_NAME = re.compile(r"\b(time|timestamp|epoch)( m?s| utc)?$")
NO_NUMBER = r"--?|\.|none|nil|missing|unknown|na|nan|null"  # among numbers these can only be gaps


def kind_of(column: Column, unique: Use = "identifier") -> Use:
    """`unique` is the use of words that differ in nearly every row."""
    dtype, name = column.distinct.dtype, words_of(column.name)
    if column.vectors or len(column.distinct) < 2:
        return "vector" if column.vectors else "constant"
    if column.categorical or dtype.kind == "b":
        return "category"
    if dtype.kind in "Mm" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    values = NumberFormat.fit(column).read(column, sure=False)
    check_currency(column)
    if are_numbers(column, values):
        return "category" if are_codes(column, values) else _kind_of_numbers(column, name, values)
    levels, words = int((~column.gap).sum()), column.words[~column.gap]
    if levels + column.gap.any() < 2:
        return "constant"
    if ID_NAME.search(name) and _names_rows(levels, column.filled):
        return "identifier"
    if are_dates(column):
        return "date"
    varied = levels > LEVELS or levels > max(0.5 * column.filled, 5)
    unspaced = words.str.contains("[\u0e00-\u0e7f\u3040-\u9fff]{5}").mean() > 0.5
    if varied and (words.str.count(" ").mean() >= 1.5 or words.str.len().mean() > 70 or unspaced):
        return "text"
    if levels <= max(0.7 * column.filled, 10):  # copies of rows repeat an identifier too
        return "category"
    if column.rows(column.matches(r"-?\d+([.,]\d+)?( [a-z]{1,4})?")) > 0.9 * column.filled:
        raise InputError(
            f"Column {column.name!r} holds numbers that differ in unit or decimal sign, such as "
            f"{column.example(np.isnan(values) & ~column.gap)}: write them alike, check "
            "data.decimal, or leave it out with data.drop."
        )
    return unique


def words_of(name: str) -> str:
    """A column's name in lower case, with spaces between its words."""
    return key(re.sub(r"([a-z])([A-Z])", r"\1 \2", name))


def are_numbers(column: Column, values: Floats) -> bool:
    """Whether the cells that are no numbers are slips, rather than a sign of categories."""
    read = ~np.isnan(values)
    if read.all() or column.numeric or not read.any():
        return bool(read.any())
    bad = ~read & ~column.gap & ~column.matches(NO_NUMBER)
    if (bad & (column.counts > 1) & column.matches(r"[a-z]+\d[\d.]*")).sum() > 9:
        return False  # codes, such as the diagnoses 250.83 and V57
    wrong, right = column.rows(bad), column.rows(read)
    few = wrong <= max(0.1 * (wrong + right), min(3, right / 3))
    return bool(few or (read.sum() > 20 and bad.sum() <= 5))


def are_codes(column: Column, values: Floats) -> bool:
    """Whether a few numerals tell `1.1` from `1.10`, as versions and diagnoses do."""
    if len(values) > LEVELS or len(np.unique(values)) == len(values):
        return False
    common = np.flatnonzero(~np.isnan(values) & (column.counts > 2))
    counts = {column.spellings[i]: column.counts[i] for i in common}
    usual = merge_spellings(counts, "", column.options.merge_spellings, [], stop=False)
    return len({*map(family, usual.values())}) < len({*usual.values()})


def _kind_of_numbers(column: Column, name: str, values: Floats) -> Use:
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) == 1 and not np.isnan(values).any():
        return "constant"
    dated = bool(DATE_NAME.search(name))
    if counted_days(values, dated, dated or bool(EPOCH_NAME.search(name))) is not None:
        return "date"
    if len(distinct) < 3 or not np.isfinite(distinct).all() or (distinct % 1).any():
        return "number"
    filled = column.rows(~np.isnan(values))
    if ID_NAME.search(name):
        return "identifier" if _names_rows(len(distinct), filled) else "category"
    unique, run = len(distinct) > 0.95 * filled, np.ptp(distinct) == len(distinct) - 1 > 9
    long = distinct[0] >= 1e8 and np.ptp(np.floor(np.log10(distinct))) == 0
    serial = (run and distinct[0] in (0, 1)) or (MAYBE_SERIAL_NAME.search(name) and (run or long))
    if unique and (serial or INDEX_NAME.fullmatch(name)):
        return "identifier"
    if SERIAL_NAME.search(name) and len(distinct) > max(0.5 * filled, 20):
        return "identifier"
    if not column.numeric and column.matches(r"0\d{3,}").any():
        return "identifier" if unique else "category"  # such as postcodes
    return "number"


def _names_rows(levels: int, filled: int) -> bool:
    """A column called an id names rows or people, unless it has few values, as `store_id` has."""
    return levels > min(LEVELS, 0.5 * filled)
