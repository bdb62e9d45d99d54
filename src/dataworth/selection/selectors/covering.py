"""Selectors that cover the features, and need no fits."""

from collections.abc import Iterator
from dataclasses import dataclass

from dataworth.budget import Cost
from dataworth.data.dataset import Rows
from dataworth.errors import InputError
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.cover import Cover, by_class, facilities, farthest


@dataclass(frozen=True)
class Facility(Selector):
    """Facility location: rows that keep the pool's mean distance to a chosen row small."""

    stratify: bool
    name = "facility"

    @property
    def cover(self) -> Cover:
        return facilities

    def cost(self, search: Search) -> Cost:
        return Cost(0, 0)

    def picks(self, search: Search) -> Iterator[Picks]:
        if (rows := search.rows) is None:
            raise InputError(
                f"selector={self.name} needs features, which this game lacks: use greedy."
            )
        if search.problem and search.problem.data.pool.weights is not None:
            raise InputError(
                f"selector={self.name} cannot take sample weights: use auto or greedy."
            )
        rows = rows if self.stratify else Rows(rows.X, 0 * rows.y)
        everyone = search.everyone(f"selector={self.name}")
        chosen = by_class(self.cover, rows, everyone, search.k, search.rng)
        yield Picks(search.k).added(chosen, self.name)


@dataclass(frozen=True)
class KCenter(Facility):
    """Rows that keep the largest distance to a chosen row small."""

    name = "kcenter"

    @property
    def cover(self) -> Cover:
        return farthest
