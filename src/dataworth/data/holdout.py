"""Validation and test rows for a data set that came without them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.duplicates import leaders

SHARE = 0.2  # of the rows, for each role
MOST = {"valid": 2000, "test": 5000}
LEAST = 4  # fewer held-out rows than this say nothing


@dataclass(frozen=True)
class Split:
    data: Dataset
    kept: Ints  # where each row of its pool stood in the pool that was given
    held: dict[str, Ints] = field(default_factory=dict)  # by role, positions in that pool
    from_valid: Ints | None = None  # positions of the validation rows that became test rows


def hold_out(data: Dataset, keep: int, test: bool) -> Split:
    """Fill the missing roles and leave at least `keep` rows in the pool. No seed changes it.

    Test rows come from the validation rows if there are any, as those are what the user trusts.
    """
    everyone, numeric = np.arange(len(data.pool)), not data.n_classes
    wanted = test and data.test is None
    if data.valid is not None:
        parts = _parts(data.valid, numeric, ["test"], len(data.valid)) if wanted else {}
        if not parts:
            return Split(data, everyone)
        rest = np.setdiff1d(np.arange(len(data.valid)), parts["test"])
        data = replace(data, valid=data.valid[rest], test=data.valid[parts["test"]])
        return Split(data, everyone, from_valid=parts["test"])
    held = _parts(data.pool, numeric, ["valid", "test"][: 1 + wanted], len(everyone) - keep)
    kept = np.setdiff1d(everyone, np.concatenate([everyone[:0], *held.values()]))
    if not held:
        return Split(data, kept)
    # A table's encoder must not have seen the rows that are held out.
    data = _with_features_of(refitted(data, kept), data)
    roles: dict[str, Any] = {role: data.pool[rows] for role, rows in held.items()}
    return Split(replace(data.take(kept), **roles), kept, held)


def refitted(data: Dataset, rows: Ints) -> Dataset:
    """With all features made by an encoder whose statistics come from these pool rows alone.

    Call it while `valid` and `test` are still the rows that were read.
    """
    if data.held_out is None or data.cells is None:
        return data
    from dataworth.data.readers.tables.layout import Table
    from dataworth.data.readers.tables.table_encoder import TableEncoder

    assert isinstance(data.encoder, TableEncoder)
    cells = data.cells.set_axis(data.encoder.names, axis=1)
    pool = Table(data.name, cells, typed=data.encoder.typed)
    encoder = data.encoder.refit(replace(pool, cells=cells.iloc[rows]))
    tables, parts = {"pool": pool, **data.held_out}, dict[str, Any]()
    for role, field_name in (("pool", "pool"), ("validation", "valid"), ("test", "test")):
        if (old := getattr(data, field_name)) is None:
            continue
        if role not in tables or len(tables[role].cells) != len(old):
            raise ValueError(f"The {role} rows were replaced, so their cells are not known.")
        parts[field_name] = Rows(encoder.transform(tables[role], np.arange(len(old)), []), old.y)
    return replace(data, encoder=encoder, **parts)


def _with_features_of(new: Dataset, old: Dataset) -> Dataset:
    """`new`, whose rows keep the weights and the columns that they had in `old`."""
    roles: dict[str, Any] = {
        role: replace(rows, X=getattr(new, role).X)
        for role in ("pool", "valid", "test")
        if (rows := getattr(old, role)) is not None
    }
    return replace(new, **roles)


def crowds_out(data: Dataset, k: int, test: bool) -> bool:
    """Whether holding rows out of the pool would settle much of which k rows are kept."""
    if data.valid is not None:
        return False
    n, roles = len(data.pool), ["valid", "test"][: 1 + (test and data.test is None)]
    held = sum(min(SHARE * n, MOST[role]) for role in roles)
    return k > (n - held) / 2 and held > (n - k) / 4


def _parts(rows: Rows, numeric: bool, roles: list[str], spare: int) -> dict[str, Ints]:
    """Rows for each role, at most `spare` in all. Copies stay together, and targets spread evenly.

    Each class keeps its first cluster of copies, so a rare class is never held out entirely.
    """
    leader, rng = leaders(rows.X), np.random.default_rng(0)
    size = np.bincount(leader, minlength=len(rows))
    free = size > 0
    if not numeric:
        free[leader[np.unique(rows.y, return_index=True)[1]]] = False
    parts = {}
    for place, role in enumerate(roles):
        room = min(SHARE * len(rows), MOST[role], spare // (len(roles) - place))
        clusters = rng.permutation(np.flatnonzero(free & (size <= room / 2)))
        clusters = clusters[np.argsort(rows.y[clusters], kind="stable")]
        marks = np.floor((np.arange(len(clusters) + 1) * room / max(size[clusters].sum(), 1)) + 0.5)
        taken = rng.permutation(clusters[np.diff(marks) > 0])
        taken = taken[np.cumsum(size[taken]) <= min(1.5 * room, spare // (len(roles) - place))]
        members = np.flatnonzero(np.isin(leader, taken))
        if len(members) >= LEAST and np.ptp(rows.y[members]):
            parts[role], free[taken], spare = members, False, spare - len(members)
    return parts
