"""Numbers as people write them: `1,234.5`, `1.234,5`, `(12)`, `$ 12` or `12 kg`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataworth.arrays import Floats
from dataworth.data.tables.column import Column, flags
from dataworth.errors import InputError

Decimal = Literal["point", "comma"]

MONEY = r"(?:[$€£¥₹₩₽]|us\$|r\$|usd|eur|gbp|chf)"
UNIT = r"^.*\d\.? ?([%°$€£¥₹]|°?[a-zμ]{1,8}(?:/[a-z]{1,3})?\.?)$"


@dataclass(frozen=True)
class Habits:
    """How one file writes what a single cell may leave in doubt. None if nothing tells."""

    decimal: Decimal | None = "point"
    day_first: bool | None = None


def decimal_of(words: pd.Series, separator: str | None) -> Decimal | None:
    """The decimal sign that a file's cells prove, or that its separator implies."""
    point, comma = (np.isfinite(reading) for reading in _readings(words))
    if point.sum() != comma.sum():
        return "comma" if comma.sum() > point.sum() else "point"
    if separator in (None, "comma"):
        return "point"
    with_commas = (point & flags(words.str.contains(","))).any()
    return None if separator == "semicolon" or with_commas else "point"


def numbers(column: Column, habits: Habits, sure: bool = True) -> Floats:
    """Each distinct cell's number, or NaN. Unless `sure`, a cell in doubt takes either reading."""
    if column.typed:
        return column.distinct.to_numpy(np.float64, na_value=np.nan)
    if habits.decimal == "point" and (plain := _plain(column.distinct)) is not None:
        return plain
    point, comma = _readings(_bare(column))
    lead = column.rows(np.isnan(comma)) - column.rows(np.isnan(point))
    decimal = "point" if lead > 0 else "comma" if lead < 0 else habits.decimal
    in_doubt = (point != comma) & np.isfinite(point) & np.isfinite(comma)
    if sure and decimal is None and in_doubt.any():
        raise InputError(
            f"Column {column.name!r} has {column.example(in_doubt)}, which may be a fraction or "
            "thousands: say which with data.decimal=point or data.decimal=comma."
        )
    usual, other = (comma, point) if decimal == "comma" else (point, comma)
    return np.where(np.isnan(usual), other, usual)


def _plain(cells: pd.Series) -> Floats | None:
    """The quick way, for a column of nothing but numbers as programs write them."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    try:
        return pc.cast(pa.array(cells), pa.float64()).to_numpy(zero_copy_only=False).copy()
    except pa.ArrowInvalid:
        return None


def _bare(column: Column) -> pd.Series:
    """The cells without their currency or unit, and with the minus sign in front."""
    words = column.words.str.lower().str.replace("[\u2212\u2013]", "-", regex=True)
    words = words.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    words = words.str.replace(rf"^([+-]?){MONEY} ?", r"\1", regex=True)
    with_unit = flags(words.str.fullmatch(UNIT))
    if with_unit.any():
        units = words.str.replace(UNIT, r"\1", regex=True).where(with_unit)
        usual = flags(units == pd.Series(column.counts).groupby(units).sum().idxmax())
        # Among bare numbers, the "k" of "5k" is no unit, and nor is "g" among kilograms.
        if column.rows(usual) >= 0.8 * column.filled:
            words = words.mask(usual, words.str.replace(r"^(.*\d)\D*$", r"\1", regex=True))
    return words.str.replace(rf" ?{MONEY}$", "", regex=True)


def _readings(words: pd.Series) -> tuple[Floats, Floats]:
    """The numbers if the decimal sign is a point, and if it is a comma."""
    readings = []
    for point, thousands in (("\\.", "[, '\u2019]"), (",", "[. '\u2019]")):
        # In India, digits above the thousands go in pairs.
        grouped = rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"
        if point == ",":
            grouped = grouped.rpartition("|")[0]
        body = rf"(({grouped}|\d+)({point}\d*)?|{point}\d+)([eE][+-]?\d+)?"
        fits = flags(words.str.fullmatch(rf"[+-]?(?:{body}|inf|infinity)"))
        digits = words[fits].str.replace(thousands, "", regex=True).str.replace(",", ".")
        reading = np.full(len(words), np.nan)
        reading[fits] = pc.cast(pa.array(digits), pa.float64()).to_numpy()
        readings.append(reading)
    return readings[0], readings[1]
