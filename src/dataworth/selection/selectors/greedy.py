"""Adaptive selection: equation (9) of the selection paper, and the variants of Remark 2.7."""

import math
from typing import Literal

import numpy as np

from dataworth.arrays import Bools, Floats, Ints
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.games.coverage import LISTED
from dataworth.games.closed_form import Runs
from dataworth.selection.meter import CALL, cost_of
from dataworth.selection.base import Search, top
from dataworth.settings import Fraction

Form = Literal["full", "lazy", "stochastic"]
REFRESH = 32  # stale gains that lazy greedy fits again at once
SHORT = "The budget was too small to try every row at every step, so steps tried a random sample."


def greedy(search: Search, form: Form, epsilon: Fraction) -> None:
    """Takes k steps, even at a loss."""
    if form == "lazy" and search.n <= LISTED and _allowed(search) >= search.n * search.k:
        _lazy(search)
    else:
        climb(
            search, search.game, sample_size(search, epsilon) if form == "stochastic" else math.inf
        )


def sample_size(search: Search, epsilon: float) -> float:
    """The sample at each step that loses at most `epsilon` of greedy's guarantee."""
    return math.ceil(search.n / search.k * -math.log(epsilon)) if epsilon else math.inf


def climb(
    search: Search, game: Game, most: float, among: Ints | None = None, size: int | None = None
) -> None:
    """Add rows of `among` greedily up to `size` or k, trying at most `most` at each step."""
    while room := (size or search.k) - len(search.stages):
        open_ = search.open() if among is None else Runs.each(np.setdiff1d(among, search.chosen))
        runs, utilities = _step(search, game, open_, most, room)
        late = search.meter.late  # the last gains then rank all that is left
        search.add(top(runs, utilities, room if late else 1, search.rng), "greedy")
        if late:
            search.add(open_.draw(2 * search.k, search.rng), "random", size)
            return


def _allowed(search: Search) -> float:
    return search.meter.allowed(cost_of(search.game, search.k * 0.7))


def _step(search: Search, game: Game, runs: Runs, most: float, steps: int) -> tuple[Runs, Floats]:
    """The candidates of one of the `steps` that are left, and the utility with each."""
    share = _allowed(search) / steps
    if share < 1 and search.meter.budget.fits:
        raise InputError(
            f"budget.fits={search.meter.budget.fits} is too small: greedy selection needs at "
            f"least {2 * search.k} fits here. selector=auto takes any budget."
        )
    if share < min(most, len(runs)) and SHORT not in search.notes:
        search.notes.append(SHORT)
    if (most := min(most, share)) < len(runs):
        runs = Runs.each(runs.draw(max(int(most), 1), search.rng))
    return runs, search.extended(game, search.chosen, runs.starts)


def _lazy(search: Search) -> None:
    """Minoux's shortcut: an old gain bounds the new one. Exact only if the game is submodular."""
    players, now = np.arange(search.n), search.game([search.chosen])[0]
    bounds = np.full(search.n, np.inf)
    while search.room and not search.meter.late:
        fresh, best = np.zeros(len(players), bool), -np.inf
        while len(stale := np.flatnonzero(~fresh & (bounds > best))):
            if search.stages:
                stale = stale[np.argsort(-bounds[stale], kind="stable")[: REFRESH + fresh.sum()]]
            bounds[stale] = search.extended(search.game, search.chosen, players[stale]) - now
            fresh[stale] = True
            best = bounds[fresh].max()
        pick = top(Runs.each(np.flatnonzero(fresh)), bounds[fresh], 1, search.rng)
        search.add(players[pick], "greedy")
        now, players, bounds = now + best, np.delete(players, pick), np.delete(bounds, pick)
    search.add(top(Runs.each(players), bounds, search.room, search.rng), "greedy")


def random_greedy(search: Search) -> None:
    """Each step takes one of the k best gains at random, and nothing in place of a loss.

    It expects 1/e of the optimum on a submodular game that need not be monotone.
    """
    for step in range(search.k):
        now = search.game([search.chosen])[0]
        runs, utilities = _step(search, search.game, search.open(), math.inf, search.k - step + 1)
        best = top(runs[utilities >= now], utilities[utilities >= now], search.k, search.rng)
        search.add(search.rng.permutation(best)[: int(_hit(search, len(best)))], "random_greedy")
        if search.meter.late:
            return


def _hit(search: Search, real: int) -> bool:
    """Whether a draw from k places finds one of the `real` candidates."""
    return bool(search.rng.integers(search.k) < real)


def double_greedy(search: Search) -> None:
    """Grow one set and shrink another until they meet: half the optimum of any size, expected.

    That guarantee knows no k. If more than k rows remain, greedy picks k of them.
    """
    game, order = search.game, search.rng.permutation(search.everyone("selector=double_greedy"))
    cap, needed = search.meter.budget.fits, 2 * search.n + 2 + search.k
    if cap and cap < needed:
        raise InputError(f"budget.fits={cap} is too small: double_greedy needs {needed} fits here.")
    sets = np.stack([np.zeros(search.n, bool), np.ones(search.n, bool)])
    now, ahead = game(sets), lookahead(search)
    for start in range(0, len(order), ahead):
        rows, node = order[start : start + ahead], 0
        tree = game(_trials(sets, rows).reshape(-1, search.n)).reshape(-1, 2)
        for row in rows:
            add, drop = np.maximum(tree[node] - now, 0)
            side = int(search.rng.random() * (add + drop) > add)
            sets[side, row], now[side] = not side, tree[node, side]
            node = 2 * node + 1 + side
        if search.meter.late:
            break
    kept = order[sets[0, order]]
    if len(kept) > search.k:
        search.notes.append(f"Double greedy kept {len(kept):,} rows, and greedy chose among them.")
        climb(search, game, math.inf, kept)
    else:
        search.add(kept, "double_greedy")


def lookahead(search: Search) -> int:
    """How many steps of double greedy to fit at once, for every way in which they could go.

    A step needs two fits, which cannot repay a trainer's call.
    """
    if not search.problem or search.meter.budget.fits:
        return 1
    game, steps = search.game, np.arange(1, 8)
    pair = cost_of(game, search.n / 4) + cost_of(game, 3 * search.n / 4)
    return int(steps[((CALL + game.overhead + (2**steps - 1) * pair) / steps).argmin()])


def _trials(sets: Bools, rows: Ints) -> Bools:
    """(nodes, 2, n) for the tree of decisions, by level. A first child has added its row."""
    level, trials = sets[None], []
    for row in rows:
        trials.append(level.copy())
        trials[-1][:, :, row] = True, False
        level = level.repeat(2, 0)
        level[::2, 0, row], level[1::2, 1, row] = True, False
    return np.concatenate(trials)
