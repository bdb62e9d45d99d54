"""Coverage of duplicate groups: equations (13), (21) and (30) of the selection paper."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.errors import InputError
from dataworth.games.closed_form import MAX_LISTED_PLAYERS, ClosedFormGame
from dataworth.games.subsets import Subsets


class Tier(NamedTuple):
    """`groups` groups of `size` players. A group pays `weight` once `need` of them are present."""

    groups: int
    size: int
    weight: float
    need: int = 1
    own: float = 0.0  # what each player adds regardless of the others


class Coverage(ClosedFormGame):
    """Players are numbered group by group. Time and memory grow with the tiers, never with n."""

    def __init__(self, tiers: Sequence[Tier], k: int | None = None) -> None:
        self.tiers, self.k = list(tiers), k
        self.n = sum(tier.groups * tier.size for tier in tiers)
        if self.n >= 2**62:
            raise InputError(f"k={k} makes a game of {self.n:.1e} players: give a smaller k.")
        self.groups, self.size, self.weight, self.need, self.own = map(
            np.array, zip(*tiers, strict=True)
        )
        self.edges = np.concatenate([[0], np.cumsum(self.groups * self.size)])

    def locate(self, players: Ints) -> tuple[Ints, Ints]:
        """Each player's tier, and the first player of its group."""
        tier = self.edges.searchsorted(players, side="right") - 1
        return tier, players - (players - self.edges[tier]) % self.size[tier]

    def evaluate(self, subsets: Subsets) -> Array:
        owner = np.repeat(np.arange(len(subsets)), subsets.sizes)
        order = np.lexsort((subsets.rows, owner))
        rows = subsets.rows[order]
        once = _changes(owner) | _changes(rows)  # a repeated player counts once
        owner, (tier, group) = owner[once], self.locate(rows[once])
        heads = np.flatnonzero(_changes(owner) | _changes(group))
        present, tier = np.diff(heads, append=len(owner)), tier[heads]
        paid = self.weight[tier] * (present >= self.need[tier]) + self.own[tier] * present
        return np.bincount(owner[heads], paid, len(subsets))

    def shapley_values(self, players: Ints, chosen: Ints) -> Floats:
        """Lemmas B.2 and C.4: above `chosen`, a group's open players share what it still pays."""
        tier, open_, short = self._standing(players, chosen)
        return self.own[tier] + self.weight[tier] * ((short > 0) & (short <= open_)) / open_

    def loo_values(self, players: Ints, chosen: Ints) -> Floats:
        """Lemma B.3: a player counts only if its group needs every open one."""
        tier, open_, short = self._standing(players, chosen)
        return self.own[tier] + self.weight[tier] * (short == open_)

    def _standing(self, players: Ints, chosen: Ints) -> tuple[Ints, Ints, Ints]:
        """Each player's tier, the open players of its group, and how many more that needs."""
        tier, group = self.locate(players)
        taken = np.sort(self.locate(chosen)[1])
        present = taken.searchsorted(group, side="right") - taken.searchsorted(group)
        return tier, self.size[tier] - present, self.need[tier] - present

    def optimum(self, k: int) -> float:
        """A knapsack over groups, of which no more than k from a tier can matter."""
        best = np.zeros(k + 1)  # by the number of players spent
        for tier in self.tiers:
            for _ in range(min(tier.groups, k)):
                before = best.copy()
                for used in range(1, min(tier.size, k) + 1):
                    paid = tier.weight * (used >= tier.need) + tier.own * used
                    best[used:] = np.maximum(best[used:], before[: k + 1 - used] + paid)
        return float(best[k])

    def points(self) -> Array | None:
        """Each group lies at one place on a line."""
        if self.n > MAX_LISTED_PLAYERS:
            return None
        return np.repeat(np.arange(self.groups.sum(), dtype=float), self.sizes)[:, None]

    @property
    def sizes(self) -> Ints:
        return np.repeat(self.size, self.groups)


def _changes(values: Ints) -> Array:
    return np.diff(values, prepend=-1) != 0
