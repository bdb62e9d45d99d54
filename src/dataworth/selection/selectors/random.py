"""Uniform rows: the baseline that every selector must beat."""

from collections.abc import Iterator
from dataclasses import dataclass

from dataworth.budget import Cost
from dataworth.selection.base import Picks, Search, Selector


@dataclass(frozen=True)
class Random(Selector):
    name = "random"

    def cost(self, search: Search) -> Cost:
        return Cost(0, 0)

    def picks(self, search: Search) -> Iterator[Picks]:
        yield Picks(search.k).added(search.candidates().draw(search.k, search.rng), self.name)
