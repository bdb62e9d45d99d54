"""The default selector: the best subset that the budget affords.

A draft that covers the trusted, distinct rows comes first. Exchanges then improve it for as long
as fits are left, so there are k rows to give at any moment.
"""

from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np

from dataworth import catalog
from dataworth.arrays import Ints
from dataworth.data.dataset import Rows
from dataworth.data.matrices import width
from dataworth.data.neighbours import sample
from dataworth.data.outline import AXES
from dataworth.games import Game
from dataworth.games.closed_form import Runs
from dataworth.learners.choice import learner_of
from dataworth.learners.linear import Logistic, Ridge
from dataworth.selection.cover import by_class, facilities
from dataworth.selection.selectors.greedy import climb
from dataworth.selection.meter import CALL, Meter, cost_of
from dataworth.selection.base import Search, top
from dataworth.selection.surrogate import steering
from dataworth.selection.trust import trusted
from dataworth.settings import Natural
from dataworth.training.problem import Problem
from dataworth.budget import Budget

FEWEST = 24  # candidates in an exchange, before there are fewer exchanges instead
RIVALS = 4  # random drafts that a large one is held against


def auto(search: Search, passes: Natural) -> None:
    problem = search.problem
    if problem is None:
        _bare(search, passes)
        return
    rng = search.rng
    search.copies = problem.copies
    distinct = search.copies.distinct
    good = trusted(problem, distinct, search.k, rng)
    drafted(search, [good, distinct, np.arange(search.n)], "core")
    # When most distinct rows must be taken, a good row's copy can beat a bad row.
    among = distinct if len(distinct) > 1.25 * search.k else np.arange(search.n)
    if problem.data.valid is None:  # folds have wrong labels too, which would vote theirs back in
        among = good
    game = search.meter.counting(steering(problem, good, search.k, rng).game)
    fits = search.meter.affordable(cost_of(game, search.k))
    if fits < FEWEST * search.k * passes and not isinstance(problem.learner, Logistic | Ridge):
        _audition(search, problem, good, among, passes)
        game = game if fits > 4 * FEWEST else search.game  # which has fewer rows to score
    elif 100 < fits < FEWEST * search.k:
        _or_random(search, among)
    exchange(search, game, among, passes)


def _or_random(search: Search, among: Ints) -> None:
    """A large cover can misstate the data's density, and too few exchanges are left to mend it."""
    drawn = [sample(among, search.k, search.rng) for _ in range(RIVALS)]
    own, *others = search.game([search.chosen, *drawn])
    labels = search.game.labels
    whole = labels is None or set(labels[drawn[0]]) == set(labels[among])
    if whole and np.mean(others) > own:
        search.stages = dict.fromkeys(drawn[0].tolist(), "random")


def drafted(search: Search, tiers: list[Ints], stage: str, size: int | None = None) -> None:
    """Cover every class until `size` rows are chosen, going to a later tier only when needed."""
    rows, size = search.rows, search.k if size is None else size
    assert rows is not None
    if search.problem and width(rows.X) > AXES:
        rows = Rows(search.problem.outline.pool.X, rows.y)
    offered = np.zeros(0, np.int64)
    for tier in tiers:  # a class with no trusted row is still owed one
        offered = np.append(offered, tier[~np.isin(rows.y[tier], rows.y[offered])])
    for tier in (offered, *tiers):
        if (room := size - len(search.stages)) > 0:
            among = np.setdiff1d(tier, search.chosen)
            search.add(by_class(facilities, rows, among, room, search.rng), stage)


def exchange(search: Search, game: Game, among: Ints | None, passes: int) -> None:
    """Offer each chosen row's place, in turn, to the open row that would do best in it."""
    k, meter, cost = search.k, search.meter, cost_of(game, search.k)
    fits, open_ = meter.affordable(cost), search.n if among is None else len(among)
    overhead = 0 if meter.budget.fits else CALL / cost  # a call's own cost, in fits
    each = int(min(max(fits / max(passes * k, 1) - overhead, FEWEST, overhead), open_, fits))
    steps = min(passes * k, int(fits / (each + overhead))) if each > 1 else 0
    meter.expected = meter.work + max(steps * each, 1) * cost
    labels = game.labels if search.problem else None
    queue, idle = list(search.stages)[::-1], 0  # the draft's last rows matter least to it
    for step in range(steps):
        row, chosen = queue[step % k], search.chosen
        base = chosen[chosen != row]
        seen = None if among is None else sample(among, 4 * (each + k), search.rng)
        runs = search.open() if seen is None else Runs.each(np.setdiff1d(seen, chosen))
        if labels is not None and labels[row] not in labels[base]:  # a class keeps its last row
            runs = runs[labels[runs.starts] == labels[row]]
        rivals = runs.starts if len(runs) < each else runs.draw(each - 1, search.rng)
        if not len(rivals):
            continue
        utilities = search.extended(game, base, np.append(row, rivals))
        if meter.late:
            return
        idle += 1
        if utilities[1:].max() > utilities[0]:
            queue[step % k] = int(top(Runs.each(rivals), utilities[1:], 1, search.rng)[0])
            del search.stages[row]
            search.stages[queue[step % k]], idle = "exchange", 0
        if idle >= k:
            return


def _bare(search: Search, passes: int) -> None:
    """A game with no data behind it has no draft, so greedy makes one with half of the fits."""
    fits = search.meter.affordable(cost_of(search.game, search.k))
    if fits < 4 * search.k:
        search.add(search.open().draw(search.k, search.rng), "random")
    else:
        climb(search, search.game, fits // (2 * search.k))
    exchange(search, search.game, None, passes)


def _audition(search: Search, problem: Problem, good: Ints, among: Ints, passes: int) -> None:
    """Where fits are dear, let a linear model search, and the learner pick among a few drafts."""
    meter, cost, rows = search.meter, cost_of(search.game, search.k), search.rows
    count = min(meter.affordable(cost) // 3, 40)
    if count < 2 or rows is None:
        return
    recipe = copy(problem.recipe)
    recipe.learner, recipe.learner_name = learner_of("auto")
    recipe.trainer = catalog.choose("trainer", "auto")
    time = Budget(seconds=meter.budget.seconds / 5 if meter.budget.seconds else None)
    proxy = replace(search, stages=dict(search.stages), meter=Meter(time))
    linear = steering(replace(problem, recipe=recipe), good, search.k, search.rng).game
    exchange(proxy, proxy.meter.counting(linear), among, passes)
    drafts = [search.stages, dict.fromkeys(proxy.stages, "proxy")]
    shares = Counter(rows.y[search.chosen].tolist())
    for _ in range(count - 2 if len(good) > search.k else 0):
        picks = [sample(good[rows.y[good] == y], n, search.rng) for y, n in shares.items()]
        if sum(map(len, picks)) == search.k:
            drafts.append(dict.fromkeys(np.concatenate(picks).tolist(), "random"))
    search.stages = drafts[search.game([list(draft) for draft in drafts]).argmax()]
