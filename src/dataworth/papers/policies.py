"""Two policies for the heterogeneous game, which show what Theorem 5.5 needs to hold."""

import numpy as np

from dataworth.arrays import Ints
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.games.instances import Heterogeneous


def blind(game: Game, k: int, rng: np.random.Generator) -> Ints:
    """Commit r0 players to one group after another. No policy without an oracle does better."""
    bundles = rng.permutation(_bundles(game))
    return bundles[: k // bundles.shape[1]].ravel()


def probe(game: Game, k: int, rng: np.random.Generator) -> Ints:
    """Ask for the utility of r0 players of each group: one round of k queries finds the optimum."""
    bundles = _bundles(game)
    best = np.argsort(-game(list(bundles)), kind="stable")
    return bundles[best[: k // bundles.shape[1]]].ravel()


def _bundles(game: Game) -> Ints:
    """(groups, r0)"""
    if not isinstance(game, Heterogeneous):
        raise InputError("This policy plays only game=heterogeneous.")
    return game.edges[:-1, None] + np.arange(game.r0)
