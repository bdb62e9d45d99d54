"""Selectors that need no fits."""

from dataworth.data.dataset import Rows
from dataworth.errors import InputError
from dataworth.selection.cover import by_class, facilities, farthest
from dataworth.selection.base import Search


def random(search: Search) -> None:
    search.add(search.open().draw(search.k, search.rng), "random")


def facility(search: Search, stratify: bool) -> None:
    """Facility location: rows that keep the pool's mean distance to a chosen row small."""
    rows = _features(search, "facility", stratify)
    everyone = search.everyone("selector=facility")
    search.add(by_class(facilities, rows, everyone, search.k, search.rng), "facility")


def kcenter(search: Search, stratify: bool) -> None:
    """k-centre: rows that keep the largest distance to a chosen row small."""
    rows = _features(search, "kcenter", stratify)
    everyone = search.everyone("selector=kcenter")
    search.add(by_class(farthest, rows, everyone, search.k, search.rng), "kcenter")


def _features(search: Search, name: str, stratify: bool) -> Rows:
    if search.rows is None:
        raise InputError(f"selector={name} needs features, which this game lacks: use greedy.")
    return search.rows if stratify else Rows(search.rows.X, 0 * search.rows.y)
