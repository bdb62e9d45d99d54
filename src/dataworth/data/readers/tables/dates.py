"""Dates and times in their many spellings, as days since 1970."""

import functools
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataworth.arrays import Floats
from dataworth.data.readers.tables.column import Column
from dataworth.errors import InputError

ZONE = r"(?: ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?"
CLOCK = rf"(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?{ZONE})"
TIME = rf"(?:(?:,? |t){CLOCK})?"
YEAR, LONG_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>(?:1[6-9]|2[01])\d\d)"
MONTH, DAY = r"(?P<month>[^\d ,./:-]{3,})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
WEEKDAY, LINK = r"(?:[^\d ,./:-]{2,}\.?,? )?", r",?(?: de |[ /-])?"
FORMS = (
    rf"{LONG_YEAR}[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?{TIME}",
    rf"{LONG_YEAR}[-/](?P<month>0[1-9]|1[0-2])",
    rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{YEAR}{TIME}",
    rf"(?P<first>\d\d?)(?P<dot>\.)(?P<second>\d\d?)\.{LONG_YEAR}{TIME}",
    rf"(?P<first>\d\d?)(?P<dot>\.)(?P<second>\d\d)\.{YEAR}{TIME}",
    rf"{WEEKDAY}{DAY}{LINK}{MONTH}{LINK}{YEAR}{TIME}",
    rf"{MONTH}[ -]{LONG_YEAR}",
    rf"{WEEKDAY}{MONTH}[ /-]{DAY},?[ /-]{YEAR}{TIME}",
    rf"{LONG_YEAR}[ /-]{MONTH}[ /-]{DAY}{TIME}",
    CLOCK,
)
ANY = re.sub(r"\?P<\w+>", "?:", "|".join(FORMS))
PARTS = {"year": "1970", "month": "1", "day": "1"}  # for a form that leaves them out
PARTS |= {"first": "0", "second": "0", "dot": "", "time": ""}
MONTHS = pd.date_range("2001", periods=12, freq="MS").month_name().str.lower().tolist()
PIVOT = "40"  # two-digit years are 1940 to 2039
# Days in a spreadsheet, and seconds and milliseconds since 1970: the range, and the day of a cell.
COUNTS = ((10_000, 60_000, 1, -25_569), (3e8, 3e9, 86_400, 0), (3e11, 3e12, 86_400_000, 0))
EPOCH, ONE_DAY = pd.Timestamp(0, tz="UTC", unit="s"), pd.Timedelta(days=1)


def are_dates(column: Column) -> bool:
    least = 0.7 * column.filled
    # The patterns come first, because parsing what is no date is slow.
    if column.rows(column.matches(ANY)) < least or _parts(column).month.nunique() > 60:
        return False
    return any(column.rows(~np.isnan(days(column, order))) >= least for order in (True, False))


def counted_days(numbers: Floats, serial: bool = True, epoch: bool = True) -> Floats | None:
    """The days that numbers stand for, as 20240131 does, or as serial days or epoch times do."""
    if not len(known := numbers[~np.isnan(numbers)]):
        return None
    if known.min() > 19e6 and known.max() < 21e6 and not (known % 1).any():
        digits = pd.Series(numbers).astype("Int64").astype("string")
        parsed = _since_1970(pd.to_datetime(digits, format="%Y%m%d", utc=True, errors="coerce"))
        return parsed if np.isfinite(parsed).sum() == len(known) else None
    for low, high, per_day, shift in COUNTS:
        if (serial if per_day == 1 else epoch) and low <= known.min() and known.max() <= high:
            return numbers / per_day + shift
    return None


def proven_day_first(column: Column) -> bool | None:
    """The order that dates such as 31/01/2024 prove, if nearly all of them agree."""
    parts = _parts(column)
    day, month = (column.counts[parts.index[parts[p] > 12]].sum() for p in ("first", "second"))
    return bool(day > month) if max(day, month) > 2 * min(day, month) else None


def days(column: Column, day_first: bool | None) -> Floats:
    """Each distinct cell's days since 1970, or NaN. Times with an offset count in UTC."""
    cells = column.distinct
    cells = cells.dt.start_time if isinstance(cells.dtype, pd.PeriodDtype) else cells
    if cells.dtype.kind == "m":
        return (cells / ONE_DAY).to_numpy(np.float64, na_value=np.nan)
    if cells.dtype.kind == "M":
        return _since_1970(pd.to_datetime(cells, utc=True))
    parts, result = _parts(column), np.full(len(cells), np.nan)
    day_first = proven_day_first(column) if day_first is None else day_first
    doubt = (parts["first"] != parts["second"]) & (parts["dot"] == "")
    if day_first is None and doubt.any():  # nobody puts the month first between dots
        raise InputError(
            f"Column {column.name!r} has dates such as {cells[doubt.idxmax()]!r}, and its cells do "
            "not agree on whether the day or the month is first: give data.day_first=true or false."
        )
    day, month = ("second", "first") if day_first is False else ("first", "second")
    by_name = parts.month.map(_month_number).where(parts["first"] == 0, parts[month]).astype(int)
    dates = parts.day.astype(int).where(parts["first"] == 0, parts[day])
    century = np.where(parts.year.str.len() == 4, "", np.where(parts.year < PIVOT, "20", "19"))
    stamps = [
        f"{c}{y}-{m:02d}-{d:02d} {time or '00:00'}".upper() if 1 <= m <= 12 else None
        for c, y, m, d, time in zip(century, parts.year, by_name, dates, parts.time, strict=True)
    ]
    for form in ("ISO8601", "mixed"):  # the second is slow, and left with times such as 9:15 PM
        rest = np.flatnonzero(np.isnan(result[parts.index]))
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(
                [stamps[i] for i in rest], format=form, utc=True, errors="coerce"
            )
        result[parts.index[rest]] = _since_1970(pd.Series(parsed))
    return result


@functools.lru_cache(maxsize=1)  # a column's kind, order and features are found one after another
def _parts(column: Column) -> pd.DataFrame:
    """A row of `PARTS` for each distinct cell that looks like a date, under the cell's position."""
    words, frames = column.words, []
    for form in FORMS:
        matched = pc.extract_regex(pa.table([words], ["w"])[0], f"^{form}$").combine_chunks()
        fits = np.array(matched.is_valid(), bool)
        groups = pa.Table.from_struct_array(matched.drop_null()).to_pydict()
        frames.append(pd.DataFrame(PARTS | groups, words.index[fits], dtype=object))
        words = words[~fits]
    return pd.concat(frames).astype({"first": int, "second": int})


@functools.lru_cache(maxsize=1000)
def _month_number(month: str) -> int:
    """From digits, or from a month's name in any language. 0 if it is neither."""
    english = (i for i, name in enumerate(MONTHS, 1) if name.startswith(month))
    if month.isdigit():
        return int(month)
    if number := next(english, 0):
        return number
    import dateparser

    date = dateparser.parse(
        f"15 {month} 2001", settings={"PARSERS": ["absolute-time"], "STRICT_PARSING": True}
    )
    return date.month if date and (date.day, date.year) == (15, 2001) else 0


def _since_1970(times: pd.Series) -> Floats:
    if times.isna().all():
        return np.full(len(times), np.nan)
    return ((times - EPOCH) / ONE_DAY).to_numpy(np.float64, na_value=np.nan, copy=True)
