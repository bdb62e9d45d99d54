"""Section 6 of the selection paper: deduplicate, cover, then score above the core."""

import math
from typing import Any, Literal

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.data.dataset import Rows
from dataworth.data.duplicates import find_copies
from dataworth.data.neighbours import sample, squared_distances
from dataworth.errors import InputError
from dataworth.games import Game, Grouped, Restricted, Subsets
from dataworth.games.wrappers import factorize
from dataworth.selection.selectors.auto import drafted
from dataworth.selection.cover import by_class, facilities
from dataworth.selection.selectors.greedy import climb
from dataworth.selection.meter import cost_of, in_batches
from dataworth.selection.scores import estimate
from dataworth.selection.base import Search
from dataworth.selection.surrogate import steering
from dataworth.selection.trust import trusted
from dataworth.settings import Count, Fraction, Share

Grain = Literal["row", "cluster", "source"]
CLUSTER = 4  # rows in a cluster, on average
CLUSTERED = 4096  # the most rows that are put in clusters


def pipeline(
    search: Search,
    dedup: bool,
    threshold: Fraction,
    core: Share,
    score: bool,
    by: Grain,
    method: Any,
    rounds: Count | None,
    fill: bool,
) -> None:
    problem, rows, everyone = search.problem, search.rows, search.everyone("selector=pipeline")
    if by == "source" and (problem is None or problem.data.groups is None):
        raise InputError("selector.by=source needs each row's source: give data.group or groups.")
    if by == "cluster" and rows is None:
        raise InputError("selector.by=cluster needs features, which this game lacks: use row.")
    distinct = good = everyone
    if dedup and rows is not None:
        numeric = problem is not None and not problem.data.n_classes
        search.copies = find_copies(problem.data.pool if problem else rows, numeric, threshold)
        distinct = good = search.copies.distinct
    game = search.game
    if problem:
        good = trusted(problem, distinct, search.k, search.rng)
        game = search.meter.counting(steering(problem, good, search.k, search.rng).game)

    def cover(size: int, stage: str) -> None:
        if rows is not None:
            drafted(search, [good, distinct, everyone], stage, size)
        elif stage == "core":  # with no features, what covers a game is found by asking it
            most = search.meter.affordable(cost_of(game, size)) // (2 * size)
            climb(search, game, most, size=size)
            search.stages = dict.fromkeys(search.stages, stage)
        else:
            search.add(search.open().draw(search.room, search.rng), stage)

    if core:
        classes = 1 if rows is None else len(np.unique(rows.y))
        cover(min(max(round(core * search.k), classes), search.k, len(distinct)), "core")
    for left in range(rounds_for(search.k, rounds) if score else 0, 0, -1):
        by_folds = problem is not None and problem.data.valid is None
        among = np.setdiff1d(good if by_folds else distinct, search.chosen)
        if search.room and len(among) and not search.meter.late:
            # Rounds shrink, so that each has less to undo than the one before.
            places = math.ceil(search.room * 2 / (left + 1))
            _score(search, game, among, by, method, places, left)
    if fill:
        cover(search.k, "fill")


def rounds_for(k: int, rounds: int | None) -> int:
    """Rows that score best above one core push the model one way, and too many overshoot."""
    return rounds or max(4, math.isqrt(k) // 3)


def _score(
    search: Search, game: Game, among: Ints, by: Grain, method: Any, places: int, rounds: int
) -> None:
    """Give `places` to the rows or groups that are worth most above the chosen rows."""
    meter, core = search.meter, search.chosen
    fits = meter.affordable(cost_of(game, len(core) + places)) // rounds - 1
    if fits < 1:
        return
    # A large pool is scored on as large a sample as the budget affords.
    most = {"row": fits, "cluster": min(fits * CLUSTER, CLUSTERED), "source": len(among)}
    among = sample(among, most[by], search.rng)
    group = _groups(search, among, by)
    if group.max() >= fits:
        search.notes.append(f"The budget was too small to score every {by} in one of the rounds.")
        return
    meter.expected = meter.work + rounds * (group.max() + 1) * cost_of(game, len(core) + places)
    if method is not None:
        above = Grouped(Restricted(game, among, core), group)
        worth = estimate(search, above, method, rounds).values
    elif by == "row":
        worth = search.extended(game, core, among) - game([core])[0]
    else:
        order = np.argsort(group, kind="stable")
        members = Subsets.from_sizes(among[order], np.bincount(group), game.n)
        worth = in_batches(game, members.joined(core), meter) - game([core])[0]
    _take(search, among, group, worth, places)


def _groups(search: Search, among: Ints, by: Grain) -> Ints:
    """Each row's group, numbered from 0 by first appearance."""
    if by == "source" and search.problem and search.problem.data.groups is not None:
        return factorize(search.problem.data.groups[among])[1]
    if by == "row" or search.rows is None:
        return np.arange(len(among))
    rows = search.rows
    centres = by_class(facilities, rows, among, max(len(among) // CLUSTER, 1), search.rng)
    distance = squared_distances(rows.X[among], rows.X[centres])
    distance[rows.y[among, None] != rows.y[centres]] = np.inf
    return factorize(distance.argmin(1))[1]


def _take(search: Search, among: Ints, group: Ints, worth: Floats, places: int) -> None:
    """Groups that help, the best first. One that is too large gives the rows that cover it."""
    ranked = np.lexsort((search.rng.random(len(worth)), -worth))
    goal, rows = len(search.stages) + places, search.rows or Rows(among, among)
    for best in ranked[worth[ranked] > 0][:places]:
        members = among[group == best]
        if len(members) > search.room:
            members = by_class(facilities, rows, members, search.room, search.rng)
        search.add(members, "score")
        if len(search.stages) >= goal:
            return
