"""Double greedy (Remark 2.7): half the optimum of any size, expected, on a submodular game."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Bools, Ints
from dataworth.budget import Cost
from dataworth.errors import InputError
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.steps import (
    CALL_WORK,
    add_greedily,
)


@dataclass(frozen=True)
class DoubleGreedy(Selector):
    """Grows one set and shrinks another until they meet. Past k rows, greedy picks among them."""

    name = "double_greedy"

    def cost(self, search: Search) -> Cost:
        cap, needed, ahead = (
            search.ledger.budget.fits,
            2 * search.n + 2 + search.k,
            _lookahead(search),
        )
        if cap and cap < needed:
            raise InputError(
                f"budget.fits={cap} is too small: double_greedy needs {needed} fits here."
            )
        fits = 2 + 2 * math.ceil(search.n / ahead) * (2**ahead - 1)
        return search.capped(fits, search.game.cost_of(search.n / 2))

    def picks(self, search: Search) -> Iterator[Picks]:
        game, order = search.game, search.rng.permutation(search.everyone("selector=double_greedy"))
        sets = np.stack([np.zeros(search.n, bool), np.ones(search.n, bool)])
        now, ahead = game(sets), _lookahead(search)
        for start in range(0, len(order), ahead):
            rows, node = order[start : start + ahead], 0
            tree = game(_trials(sets, rows).reshape(-1, search.n)).reshape(-1, 2)
            for row in rows:
                add, drop = np.maximum(tree[node] - now, 0)
                side = int(search.rng.random() * (add + drop) > add)
                sets[side, row], now[side] = not side, tree[node, side]
                node = 2 * node + 1 + side
            if search.ledger.late:
                break
        kept, picks = order[sets[0, order]], Picks(search.k)
        if len(kept) <= search.k:
            yield picks.added(kept, self.name)
            return
        picks = picks.noted(f"Double greedy kept {len(kept):,} rows, and greedy chose among them.")
        yield from add_greedily(search, picks, math.inf, kept)


def _lookahead(search: Search) -> int:
    """How many steps of double greedy to fit at once, for every way in which they could go.

    A step needs two fits, which cannot repay a trainer's call.
    """
    if not search.problem or search.ledger.budget.fits:
        return 1
    game, steps = search.game, np.arange(1, 8)
    pair = game.cost_of(search.n / 4) + game.cost_of(3 * search.n / 4)
    return int(steps[((CALL_WORK + game.overhead + (2**steps - 1) * pair) / steps).argmin()])


def _trials(sets: Bools, rows: Ints) -> Bools:
    """(nodes, 2, n) for the tree of decisions, by level. A first child has added its row."""
    level, trials = sets[None], []
    for row in rows:
        trials.append(level.copy())
        trials[-1][:, :, row] = True, False
        level = level.repeat(2, 0)
        level[::2, 0, row], level[1::2, 1, row] = True, False
    return np.concatenate(trials)
