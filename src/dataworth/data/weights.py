"""Sample weights: checked once, and then carried by the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.data.dataset import FIELDS, Dataset
from dataworth.errors import InputError

HEAVY = 100  # a mean weight that deserves a warning
WORDS = {"pool": "training", "validation": "validation", "test": "test"}
GIVEN_AS = {"pool": "weights", "validation": "valid's third part", "test": "test's third part"}


def checked(name: str, given: Any, rows: int, used: Ints | None = None) -> Floats:
    """The weights of the `used` rows, from one for each of `rows`. `name` is for messages."""
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: give one for each row.") from error
    if weights.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{name} has shape {weights.shape}: give one for each of {rows:,} rows.")
    used = np.arange(rows) if used is None else used
    weights = weights.ravel()[used]
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise InputError(
            f"{name} has {weights[bad][0]:g} in row {used[bad][0]}: give each row a finite "
            "weight, 0 or more."
        )
    if not weights.any():
        raise InputError(f"{name} is 0 in every row: give some rows a weight.")
    return weights


def weighted(data: Dataset, weights: Mapping[str, Floats]) -> Dataset:
    """With checked weights for some of the roles in `FIELDS`, and a note of which."""
    if not weights:
        return data
    parts: dict[str, Any] = {
        FIELDS[role]: replace(getattr(data, FIELDS[role]), weights=own)
        for role, own in weights.items()
    }
    note = f"Sample weights apply to the {' and '.join(WORDS[role] for role in weights)} rows."
    if bare := [WORDS[r] for r, f in FIELDS.items() if r not in weights and getattr(data, f)]:
        note += f" The {' and '.join(bare)} rows have none, so they count alike."
    if "pool" in weights and (mean := weights["pool"].mean()) > HEAVY:
        note += (
            f" They average {mean:,.0f}, which all but removes a linear model's penalty and slows "
            "its fits: for one, divide them by their mean."
        )
    return replace(data, notes=[*data.notes, note], **parts)


def with_arrays(
    data: Dataset, given: Mapping[str, Any], names: Mapping[str, str] = GIVEN_AS
) -> Dataset:
    """`weighted`, from the caller's own arrays. The pool's covers unlabelled rows too."""
    weights = {}
    for role, array in given.items():
        if (rows := getattr(data, FIELDS[role])) is None:
            raise InputError(f"{names[role]} has no {WORDS[role]} rows to weigh: leave it out.")
        whole = (len(data.listed_ids), data.positions) if role == "pool" else (len(rows), None)
        weights[role] = checked(names[role], array, *whole)
    return weighted(data, weights)
