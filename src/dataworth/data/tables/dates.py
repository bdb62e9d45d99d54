"""Dates and times in their many spellings, as days since 1970."""

import re
import warnings

import numpy as np
import pandas as pd

from dataworth.arrays import Floats
from dataworth.data.tables.column import Column, flags
from dataworth.data.tables.numbers import Habits
from dataworth.errors import InputError

CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[+-]\d\d:?\d\d|[+-]\d\d))?"
TIME = rf"((,? |t){CLOCK})?"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
YEAR_FIRST = rf"(1[6-9]|2[01])\d\d([-/.]\d{{1,2}}[-/.]\d{{1,2}}{TIME}|[-/](0[1-9]|1[0-2]))"
YEAR_LAST = rf"\d{{1,2}}([-/]\d{{1,2}}[-/](\d\d)?\d\d|\.\d{{1,2}}\.\d{{4}}|\.\d\d\.\d\d){TIME}"
NAMED = (
    rf"([a-z]{{3,9}},? )?(({DAY}[ /-]?{MONTH}|{MONTH}[ /-]{DAY}),?[ /-]?(\d\d)?\d\d"
    rf"|{MONTH}[ -]\d{{4}}|\d{{4}}[ /-]{MONTH}[ /-]{DAY}){TIME}"
)
ANY = f"(?:{YEAR_FIRST}|{YEAR_LAST}|{NAMED}|{CLOCK})"
PARTS = r"^(\d+)\D(\d+)\D(\d+)(.*)$"
DATE_NAME = re.compile(r"date|time|stamp|epoch|created|updated|joined|birthday| (at|on)$")
# Days in a spreadsheet, and seconds and milliseconds since 1970: the range, and the day of a cell.
COUNTS = ((10_000, 60_000, 1, -25_569), (3e8, 3e9, 86_400, 0), (3e11, 3e12, 86_400_000, 0))
EPOCH = pd.Timestamp(0, tz="UTC", unit="s")


def are_dates(column: Column) -> bool:
    if isinstance(column.distinct.dtype, pd.PeriodDtype):
        return True
    # The pattern comes first, because parsing what is no date is slow.
    least = 0.7 * column.filled
    if column.rows(flags(column.words.str.lower().str.fullmatch(ANY))) < least:
        return False
    return column.rows(~np.isnan(days(column, Habits(day_first=True)))) >= least


def counted_days(name_key: str, numbers: Floats) -> Floats | None:
    """The days that numbers stand for: as 20240131 does, or if name and range both say so."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return None
    if known.min() > 19e6 and known.max() < 21e6 and not (known % 1).any():
        digits = pd.Series(numbers).astype("Int64").astype("string")
        found = _days(pd.to_datetime(digits, format="%Y%m%d", utc=True, errors="coerce"))
        return found if np.isfinite(found).sum() == len(known) else None
    if DATE_NAME.search(name_key):
        for low, high, per_day, shift in COUNTS:
            if low <= known.min() and known.max() <= high:
                return numbers / per_day + shift
    return None


def day_first_of(words: pd.Series) -> bool | None:
    """The order that dates such as 31/01/2024 prove, if they agree on one."""
    dated = words[flags(words.str.lower().str.fullmatch(YEAR_LAST))]
    first, second = ((_part(dated, i).astype(int) > 12).any() for i in (1, 2))
    return None if first == second else bool(first)


def days(column: Column, habits: Habits) -> Floats:
    """Each distinct cell's days since 1970, or NaN. Times with an offset count in UTC."""
    cells = column.distinct
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    if cells.dtype.kind == "m":
        return (cells / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
    if cells.dtype.kind == "M":
        return _days(pd.to_datetime(cells, utc=True))
    words = column.words.str.lower()
    dated = flags(words.str.fullmatch(ANY))
    words = words.mask(flags(words.str.fullmatch(CLOCK)), "1970-01-01 " + words)
    year_last = flags(words.str.fullmatch(YEAR_LAST))
    if year_last.any():
        words[year_last] = _year_first(column, words[year_last], habits)
    words = words.str.upper().where(dated).to_numpy(object, na_value=None)
    found = _days(pd.Series(pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce")))
    rest = dated & np.isnan(found)
    with warnings.catch_warnings(action="ignore"):  # about the slow path, which few cells take
        parsed = pd.to_datetime(words[rest], format="mixed", utc=True, errors="coerce")
    found[rest] = _days(pd.Series(parsed))
    return found


def _year_first(column: Column, words: pd.Series, habits: Habits) -> pd.Series:
    """`31/01/24 10:00` as `2024-1-31 10:00`."""
    first, second, year, rest = (_part(words, i) for i in range(1, 5))
    a, b = first.astype(int), second.astype(int)
    day_first = habits.day_first
    if (proven := day_first_of(words)) is not None:
        day_first = proven
    elif day_first is None and words.str.match(r"\d+\.").all():
        day_first = True  # nobody puts the month first between dots
    elif day_first is None and (a != b).any():
        raise InputError(
            f"Column {column.name!r} has dates such as {words[a != b].iloc[0]!r}, and its cells do "
            "not agree on whether the day or the month is first: give data.day_first=true or false."
        )
    swap = (a > 12) | ((b <= 12) & bool(day_first))
    century = np.where(year.str.len() == 4, "", np.where(year.astype(int) < 40, "20", "19"))
    month, day = first.mask(swap, second), second.mask(swap, first)
    return century.astype(object) + year + "-" + month + "-" + day + rest.str.lstrip(",")


def _part(words: pd.Series, number: int) -> pd.Series:
    return words.str.replace(PARTS, rf"\{number}", regex=True)


def _days(times: pd.Series) -> Floats:
    if times.isna().all():
        return np.full(len(times), np.nan)
    return ((times - EPOCH) / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan, copy=True)
