"""Two policies for the heterogeneous game, which show what Theorem 5.5 needs to hold."""

import numpy as np

from dataworth.arrays import Ints
from dataworth.errors import InputError
from dataworth.games.instances import Heterogeneous
from dataworth.selection.base import Search


def blind(search: Search) -> None:
    """Commit r0 players to one group after another. No policy without an oracle does better."""
    bundles = search.rng.permutation(_bundles(search))
    search.add(bundles[: search.k // bundles.shape[1]].ravel(), "blind")


def probe(search: Search) -> None:
    """Ask for the utility of r0 players of each group: one round of k queries finds the optimum."""
    bundles = _bundles(search)
    best = np.argsort(-search.game(list(bundles)), kind="stable")
    search.add(bundles[best[: search.k // bundles.shape[1]]].ravel(), "probe")


def _bundles(search: Search) -> Ints:
    """(groups, r0)"""
    game = search.known
    if not isinstance(game, Heterogeneous):
        raise InputError("This policy plays only game=heterogeneous.")
    return game.edges[:-1, None] + np.arange(game.r0)
