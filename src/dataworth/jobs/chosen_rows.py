"""From a selector's picks to the user's own rows, with their copies and what was held out."""

import numpy as np

from dataworth.data.dataset import Dataset
from dataworth.data.duplicates import Copies, find_copies
from dataworth.data.holdout import Split
from dataworth.data.splits import distinct_rows
from dataworth.games import Game
from dataworth.problem import Problem
from dataworth.results.selection import Selection
from dataworth.selection.base import Picks

CLUSTERS_SHOWN = 10
ROLES = {"valid": "validation", "test": "test"}


def describe_rows(
    result: Selection, picks: Picks, subject: Problem | Game, split: Split | None
) -> None:
    if copies := picks.copies:
        result.extra = {"copies": copies.count[picks.rows], "conflict": copies.conflict[picks.rows]}
    if not isinstance(subject, Problem) or split is None:
        return
    data, rows = subject.data, split.kept[picks.rows]
    result.dataset, result.ids, result.indices = data, data.ids[rows], data.positions[rows]
    result.extra = {"label": data.labels[rows]} | result.extra
    for name, column in (("group", data.groups), ("flipped", data.flipped)):
        if column is not None:
            result.extra[name] = column[rows]
    result.about |= subject.about
    result.pool = len(data.pool)
    result.notes[:0] = data.notes
    _describe_held_out(result, data, split)
    if copies:
        exact = find_copies(split.data.pool, not data.n_classes, threshold=0)
        result.extra["near_copies"] = (copies.count - exact.count).clip(0)[picks.rows]
        result.extra["copies"] = exact.count[picks.rows]
        _describe_copies(result, data, split.data, copies, exact)


def _describe_held_out(result: Selection, data: Dataset, split: Split) -> None:
    result.held_out = {role: data.ids[held].tolist() for role, held in split.held.items()}
    if split.held:
        counts = " and ".join(f"{len(v):,} {ROLES[role]} rows" for role, v in split.held.items())
        result.notes.append(f"{counts} were held out of the pool, so they could not be chosen.")
    if idle := len(data.pool) - len(split.kept) - sum(map(len, split.held.values())):
        result.notes.append(f"{idle:,} more were left out, as they fit neither side of that split.")
    if split.from_valid is not None:
        result.held_out["test, by position among the validation rows"] = split.from_valid.tolist()
        result.notes.append(
            f"No test rows were given, so {len(split.from_valid):,} validation rows were set aside."
        )


def _describe_copies(
    result: Selection, data: Dataset, searched: Dataset, copies: Copies, exact: Copies
) -> None:
    """The counts, and the clusters to look at first: disputed ones, then large ones."""
    leader, conflict = copies.leader, copies.conflict
    size = np.bincount(leader, minlength=len(leader))
    if size.max() < 2:
        return
    repeats = len(data.pool) - len(distinct_rows(data.pool.X)[0])
    near, disputed = (
        len(np.unique(exact.leader)) - (size > 0).sum(),
        len(np.unique(leader[conflict])),
    )
    result.notes.append(
        f"{repeats:,} rows are exact copies of another row's features, and {near:,} more of those "
        f"searched are near copies. {disputed:,} clusters of them disagree on the label."
    )
    first = np.flatnonzero(size > 1)
    first = first[np.lexsort((-size[first], ~conflict[first]))][:CLUSTERS_SHOWN]
    labels = [np.unique(searched.labels[leader == row])[:5].astype(str) for row in first]
    result.duplicates = {
        "id": searched.ids[first].tolist(),
        "rows": size[first].tolist(),
        "labels": [", ".join(own) for own in labels],
    }
