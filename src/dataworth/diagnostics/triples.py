"""Nested triples (A, B, i), on which diminishing returns are tested."""

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Ledger, in_batches
from dataworth.games import Game, Subsets

ROUNDING = 1e-9  # of the figures compared; less than this is no violation


def draw_triples(n: int, b: Ints, a: Ints, rng: np.random.Generator) -> Subsets:
    """A, A + i, B and B + i for each pair of sizes: B uniform, A uniform in it, i outside it."""
    subsets = []
    for larger, smaller in zip(b, a, strict=True):
        order = rng.choice(n, larger + 1, replace=False)  # i comes first
        subsets += [order[1 : smaller + 1], order[: smaller + 1], order[1:], order]
    return Subsets.from_lists(subsets, n)


def paper_triples(n: int, count: int, b_min: int, rng: np.random.Generator) -> Subsets:
    """Steps 1 to 3 of Appendix G.1."""
    b = rng.integers(b_min, 3 * n // 5, count, endpoint=True)
    return draw_triples(n, b, rng.integers(1, b), rng)


def gains(game: Game, triples: Subsets, ledger: Ledger) -> tuple[Floats, Floats]:
    """Δ(i | A) and Δ(i | B)."""
    A, Ai, B, Bi = in_batches(game, triples, ledger).reshape(-1, 4).T
    return Ai - A, Bi - B


def violations(game: Game, triples: Subsets, ledger: Ledger) -> Floats:
    below, above = gains(game, triples, ledger)
    return np.where(above - below > ROUNDING * np.abs([below, above]).max(), above - below, 0)
