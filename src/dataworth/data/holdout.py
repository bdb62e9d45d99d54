"""Validation and test rows for a data set that came without them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.duplicates import leaders
from dataworth.data.splits import Cut, cuts, forward, periods, with_entities

SHARE = 0.2  # of the rows, for each role
MOST = {"valid": 2000, "test": 5000}
LEAST = 4  # fewer held-out rows than this say nothing


@dataclass(frozen=True)
class Split:
    data: Dataset
    kept: Ints  # where each row of its pool stood in the pool that was given
    held: dict[str, Ints] = field(default_factory=dict)  # by role, positions in that pool
    from_valid: Ints | None = None  # positions of the validation rows that became test rows


def hold_out(data: Dataset, keep: int, test: bool, valid: bool = True) -> Split:
    """Fill the missing roles and leave at least `keep` rows in the pool. No seed changes it.

    Test rows come from the validation rows if there are any, as those are what the user trusts.
    With times or the user's own folds, some rows may get no role. With `valid` false, folds are
    left to stand in for validation rows.
    """
    everyone, numeric = np.arange(len(data.pool)), not data.n_classes
    wanted = test and data.test is None
    if data.valid is not None:
        rest, parts = _divided(data.valid, numeric, ["test"][:wanted], 0)
        if not parts:
            return Split(data, everyone)
        data = replace(data, valid=data.valid[rest], test=data.valid[parts["test"]])
        return Split(data, everyone, from_valid=parts["test"])
    pool, own = data.keyed_pool, None if data.fold_roles is None else cuts(data)
    kept, held = _divided(pool, numeric, ["valid"] * valid + ["test"] * wanted, keep, own)
    if not held:
        return Split(data, kept)
    # A table's encoder must not have seen the rows that are held out.
    data = _with_features_of(refitted(data, kept), data)
    roles: dict[str, Any] = {role: data.keyed_pool[rows] for role, rows in held.items()}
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


def halves(rows: Rows, rng: np.random.Generator) -> tuple[Rows, Rows] | None:
    """Alike in their targets, with copies and entities kept whole. None if the rows are too few."""
    leader = with_entities(leaders(rows.X), rows.entities)
    firsts = rng.permutation(np.unique(leader))
    odd = np.isin(leader, firsts[np.argsort(rows.y[firsts], kind="stable")][::2])
    if not all(side.sum() >= 2 and rows[side].varied for side in (odd, ~odd)):
        return None
    return rows[odd], rows[~odd]


def _divided(
    rows: Rows, numeric: bool, roles: list[str], keep: int, own: list[Cut] | None = None
) -> tuple[Ints, dict[str, Ints]]:
    """The rows that stay, at least `keep`, and those of each role that can be filled."""
    kept = np.arange(len(rows))
    if own is None and rows.times is None:
        parts = _parts(rows, numeric, roles, len(rows) - keep) if roles else {}
        return np.setdiff1d(kept, np.concatenate([kept[:0], *parts.values()])), parts
    taken: list[Ints] = []
    for role in roles[::-1]:  # the test rows are the latest
        room = min(SHARE * len(rows), MOST[role], (len(kept) - keep) // (len(roles) - len(taken)))
        for cut in own or [_latest(rows, kept, int(room))]:
            train, scored = (np.intersect1d(side, kept) for side in cut)
            large = len(train) >= max(keep, 2) and len(scored) >= LEAST
            if large and np.ptp(rows.y[train]) and np.ptp(rows.y[scored]):
                kept = train
                taken.insert(0, scored)
                break
    if len(taken) == 1 < len(roles):  # one part must serve both roles
        rest, test = _divided(rows[taken[0]], numeric, roles[1:], 0)
        taken = [taken[0][part] for part in (rest, *test.values())]
    return kept, dict(zip(roles, taken, strict=False))


def _latest(rows: Rows, among: Ints, count: int) -> Cut:
    """Scores about the `count` latest of these rows."""
    assert rows.times is not None
    entities = None if rows.entities is None else rows.entities[among]
    train, scored = forward(periods(rows.times[among], np.array([count])), 1, entities)
    return Cut(among[train], among[scored])


def _parts(rows: Rows, numeric: bool, roles: list[str], spare: int) -> dict[str, Ints]:
    """Rows for each role, at most `spare` in all, with targets spread evenly.

    Copies and entities stay together. Each class keeps its first such cluster, so a rare class is
    never held out entirely.
    """
    leader, rng = with_entities(leaders(rows.X), rows.entities), np.random.default_rng(0)
    size = np.bincount(leader, minlength=len(rows))
    free = size > 0
    if not numeric:
        free[leader[np.unique(rows.y, return_index=True)[1]]] = False
    parts = {}
    for place, role in enumerate(roles):
        room = min(SHARE * len(rows), MOST[role], spare // (len(roles) - place))
        largest = room / 2
        if rows.entities is not None:  # a few large entities must still fill the role
            largest = max(largest, min(np.median(size[size > 0]), len(rows) / 3))
            room = max(room, largest)
        clusters = rng.permutation(np.flatnonzero(free & (size <= largest)))
        clusters = clusters[np.argsort(rows.y[clusters], kind="stable")]
        marks = np.floor((np.arange(len(clusters) + 1) * room / max(size[clusters].sum(), 1)) + 0.5)
        taken = rng.permutation(clusters[np.diff(marks) > 0])
        taken = taken[np.cumsum(size[taken]) <= min(1.5 * room, spare // (len(roles) - place))]
        members = np.flatnonzero(np.isin(leader, taken))
        if len(members) >= LEAST and rows[members].varied:
            parts[role], free[taken], spare = members, False, spare - len(members)
    return parts
