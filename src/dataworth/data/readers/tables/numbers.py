"""Numbers as people write them: `1,234.5`, `1.234,5`, `(12)`, `$ 12`, `12 kg` or `75:30`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataworth.arrays import Bools, Floats
from dataworth.data.readers.tables.column import Column, flags
from dataworth.data.readers.tables.options import Decimal
from dataworth.errors import InputError

MONEY = r"[$€£¥₹₩₽]|us\$|r\$|usd|eur|gbp|chf|jpy"
SYMBOLS = {"us$": "$", "usd": "$", "eur": "€", "gbp": "£", "jpy": "¥"}
UNIT = rf"{MONEY}|[%°]|°?[a-zμ]{{1,8}}(?:/[a-z]{{1,3}})?"
DIGITS = r"[+-]?[\d.,' \x{2019}]*\d(?:\.?e[+-]?\d+)?|inf"
QUANTITY = (
    rf"^(?P<sign>[+-]?)(?P<before>{MONEY})? ?(?P<digits>{DIGITS})(?:inity|\.)? ?"
    rf"(?P<after>{UNIT})?\.?$"
)
DURATION = r"\d+(:[0-5]\d){1,2}([.,]\d+)?"
TIME_OF_DAY = r"([01]?\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)?|24:00(:00)?"


@dataclass(frozen=True)
class NumberFormat:
    """How the pool writes a column's numbers. Other files are read in the same way."""

    decimal: Decimal | None  # None if nothing tells
    unit: str  # ":" for durations

    @classmethod
    def fit(cls, column: Column) -> Self:
        options = column.options
        usual = options.decimal or options.file_decimal
        if _plain(column, usual) is not None:
            return cls(usual, "")
        timed = column.matches(DURATION)
        if column.rows(timed) > column.filled / 2 and (timed & ~column.matches(TIME_OF_DAY)).any():
            return cls(None, ":")
        point, comma, units = _readings(column)
        decimal = options.decimal or _proven_decimal(column, point, comma) or usual
        return cls(decimal, _usual_unit(column, units))

    def read(self, column: Column, sure: bool = True) -> Floats:
        """Each distinct cell's number, or NaN. Unless `sure`, one in doubt takes either reading."""
        if self.unit == ":" and not column.numeric:
            parts = column.words.where(column.matches(DURATION), "nan").str.replace(",", ".")
            return np.array([np.polyval(list(map(float, p.split(":"))), 60) for p in parts])
        values, bare = _plain(column, self.decimal), np.ones(len(column.distinct), bool)
        if values is None:
            point, comma, units = _readings(column)
            decimal, doubt = (
                self.decimal or _proven_decimal(column, point, comma),
                _doubt(point, comma),
            )
            if sure and decimal is None and doubt.any():
                raise InputError(
                    f"Column {column.name!r} has {column.example(doubt)}, which may be a fraction "
                    "or thousands: say which with data.decimal=point or data.decimal=comma."
                )
            values, other = (comma, point) if decimal == "comma" else (point, comma)
            if not column.options.decimal and not (decimal and doubt.any()):
                values = np.where(np.isnan(values), other, values)  # no cell can be misread
            bare = flags(units == "")
            fits = bare | flags(units == (self.unit or _usual_unit(column, units)))
            values = np.where(fits, values, np.nan)
        if self.unit == "%" and not (np.abs(values[bare]) > 1).any():
            values[bare] *= 100  # 0.9 among percentages
        return values if column.options.missing is None else np.where(column.gap, np.nan, values)


def file_decimal(sample: Column, separator: str | None) -> Decimal | None:
    """The decimal sign that a file's cells prove, or that its separator implies."""
    point, comma, _ = _readings(sample)
    with_commas = (_doubt(point, comma) & sample.matches(".*,.*")).any()
    plain = separator in (None, "comma") or (separator != "semicolon" and not with_commas)
    return _proven_decimal(sample, point, comma) or ("point" if plain else None)


def _proven_decimal(column: Column, point: Floats, comma: Floats) -> Decimal | None:
    """The sign that most cells prove, unless they are so few that they may be slips."""
    lead = column.rows(np.isnan(comma)) - column.rows(np.isnan(point))
    doubtful = column.rows(_doubt(point, comma))
    if abs(lead) < max(1, min(doubtful, max(3, 0.05 * doubtful))):
        return None
    return "point" if lead > 0 else "comma"


def check_currency(column: Column) -> None:
    """Refuses amounts in several currencies. A few odd ones are only gaps."""
    if _plain(column, "point") is None:
        units = _readings(column)[2]
        money = flags(units.str.fullmatch(MONEY))
        other = money & flags(units != _usual_unit(column, units))
        if column.rows(other) > 0.1 * column.filled and column.rows(money) > column.filled / 2:
            raise InputError(
                f"Column {column.name!r} mixes currencies, such as {column.example(other)}: "
                "convert them to one, or leave it out with data.drop."
            )


def _doubt(point: Floats, comma: Floats) -> Bools:
    return (point != comma) & np.isfinite(point) & np.isfinite(comma)


def _usual_unit(column: Column, units: pd.Series) -> str:
    """Among bare numbers the "k" of "5k" is no unit, and nor is "g" among kilograms."""
    if (units == "").all():
        return ""
    counts = pd.Series(column.counts).groupby(units).sum().drop("", errors="ignore")
    unit = str(counts.idxmax())
    return unit if re.fullmatch(f"%|{MONEY}", unit) or counts.max() >= 0.8 * column.filled else ""


def _plain(column: Column, decimal: Decimal | None) -> Floats | None:
    """The quick way, for stored numbers and for a column of them as programs write them."""
    if column.numeric:
        return column.distinct.to_numpy(np.float64, na_value=np.nan, copy=True)
    if decimal == "point" and isinstance(column.distinct.dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):
            return np.array(pc.cast(pa.array(column.distinct), pa.float64()), np.float64)
    return None


@lru_cache(maxsize=1)  # a column's kind, format and features are found one after another
def _readings(column: Column) -> tuple[Floats, Floats, pd.Series]:
    """The numbers if the decimal sign is a point, those if it is a comma, and their units."""
    words = column.words.str.replace("[\u2212\u2013]", "-", regex=True)
    words = words.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    sign, before, digits, after = (
        pd.Series(part, dtype="string[pyarrow]").fillna("")
        for part in pc.extract_regex(pa.table([words], ["w"])[0], QUANTITY).flatten()
    )
    readings, signed = [], sign + digits
    for point, thousands in (("\\.", "[, '\u2019]"), (",", "[. '\u2019]")):
        grouped = rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+"
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}" * (point != ",")  # in India, lakhs go in pairs
        body = rf"(({grouped}|\d+)({point}\d*)?|{point}\d+)(e[+-]?\d+)?"
        fits = flags(signed.str.fullmatch(rf"[+-]?(?:{body}|inf)"))
        plain = signed[fits].str.replace(thousands, "", regex=True).str.replace(",", ".")
        readings.append(np.full(len(words), np.nan))
        readings[-1][fits] = pc.cast(pa.array(plain), pa.float64()).to_numpy()
    return readings[0], readings[1], (before + after).replace(SYMBOLS)
