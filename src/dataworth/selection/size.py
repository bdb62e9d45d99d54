"""How many rows to choose."""

import numbers
from typing import Annotated

from dataworth.errors import InputError
from dataworth.settings import Rule, check

Size = Annotated[
    float,
    Rule(lambda k: k > 0 and (k <= 1 or k % 1 == 0), "a count of 1 or more, or a share up to 1.0"),
]


def count_of(k: float, n: int) -> int:
    """`k` as a number of rows: 1 is one row, and 1.0 is all of them."""
    check("k", k, Size)
    if k > n:
        raise InputError(f"k={k} is more than the pool's {n:,} rows: give {n} or less.")
    return int(k) if isinstance(k, numbers.Integral) or k > 1 else max(1, round(k * n))
