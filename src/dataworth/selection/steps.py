"""The steps that adaptive selectors share: cover the classes, add greedily, and exchange."""

from dataclasses import replace

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.data.dataset import Rows
from dataworth.data.neighbours import sample
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.selection.base import Picks, Search, Step
from dataworth.selection.candidates import Candidates
from dataworth.selection.cover import by_class, facilities
from dataworth.selection.signals import model_space

MIN_RIVALS = 24  # candidates in an exchange, before there are fewer exchanges instead
CALL_WORK = 0.004  # modelled seconds around each batch, whatever its size
SAMPLED = "The budget was too small to try every row at every step, so steps tried a random sample."


def initial_cover(search: Search, picks: Picks, tiers: list[Ints], stage: str, size: int) -> Picks:
    """Cover every class until `size` rows are chosen, going to a later tier only when needed."""
    rows = search.rows
    assert rows is not None
    if search.problem:
        rows = Rows(model_space(search.problem), rows.y)
    offered = np.zeros(0, np.int64)
    for tier in tiers:  # a class with no trusted row is still owed one
        offered = np.append(offered, tier[~np.isin(rows.y[tier], rows.y[offered])])
    for tier in (offered, *tiers):
        if (room := size - len(picks.rows)) > 0:
            among = np.setdiff1d(tier, picks.rows)
            picks = picks.added(by_class(facilities, rows, among, room, search.rng), stage)
    return picks


def greedy_fit_cost(search: Search) -> float:
    return search.game.cost_of(0.7 * search.k)


def add_greedily(
    search: Search, picks: Picks, most: float, among: Ints | None = None, size: int | None = None
) -> Step:
    """Add the best row of `among` until there are `size` or k, trying at most `most` each time."""
    while room := (size or search.k) - len(picks.rows):
        rest = (
            search.candidates(picks.rows)
            if among is None
            else Candidates(np.setdiff1d(among, picks.rows))
        )
        picks, tried, utilities = try_additions(search, picks, rest, most, room)
        late = search.ledger.late  # the last gains then rank all that is left
        picks = picks.added(tried.best(utilities, room if late else 1, search.rng), "greedy")
        if late:
            yield (picks := picks.added(rest.draw(2 * search.k, search.rng), "random", size))
            break
        yield picks
    return picks


def try_additions(
    search: Search, picks: Picks, candidates: Candidates, most: float, steps: int
) -> tuple[Picks, Candidates, Floats]:
    """The candidates of one of the `steps` that are left, and the utility with each."""
    cap, share = search.ledger.budget.fits, search.ledger.left(greedy_fit_cost(search)) / steps
    if share < 1 and cap:
        raise InputError(
            f"budget.fits={cap} is too small: greedy selection needs at least {2 * search.k} fits "
            "here. selector=auto takes any budget."
        )
    if share < min(most, len(candidates)):
        picks = picks.noted(SAMPLED)
    if (most := min(most, share)) < len(candidates):
        candidates = Candidates(candidates.draw(max(int(most), 1), search.rng))
    return picks, candidates, search.extended(search.game, picks.rows, candidates.players)


def exchange(search: Search, picks: Picks, game: Game, among: Ints | None, passes: int) -> Step:
    """Offer each chosen row's place, in turn, to the open row that would do best in it."""
    rng, labels = search.rng, game.players.labels if search.problem else None
    queue = picks.rows[~np.isin(picks.rows, search.core)].tolist()
    queue.reverse()  # a cover's last rows matter least to it
    k, idle, rivals_in_all = len(queue), 0, search.n if among is None else len(among)
    each, steps = _exchanges(search, game.cost_of(search.k), rivals_in_all, passes * k)
    for step in range(steps):
        row, chosen = queue[step % k], picks.rows
        base = chosen[chosen != row]
        seen = None if among is None else sample(among, 4 * (each + search.k), rng)
        rest = search.candidates(chosen) if seen is None else Candidates(np.setdiff1d(seen, chosen))
        if labels is not None and labels[row] not in labels[base]:  # a class keeps its last row
            rest = rest[labels[rest.players] == labels[row]]
        if not len(rivals := rest.players if len(rest) < each else rest.draw(each - 1, rng)):
            continue
        utilities = search.extended(game, base, np.append(row, rivals))
        if search.ledger.late:
            break
        idle += 1
        if utilities[1:].max() > utilities[0]:
            queue[step % k], idle = int(Candidates(rivals).best(utilities[1:], 1, rng)[0]), 0
            kept = {other: stage for other, stage in picks.stages.items() if other != row}
            yield (picks := replace(picks, stages=kept | {queue[step % k]: "exchange"}))
        if idle >= k:
            break
    return picks


def _exchanges(search: Search, cost: float, rivals: int, places: int) -> tuple[int, int]:
    """How many rows each exchange tries, and how many exchanges the budget affords."""
    ledger = search.ledger
    fits, overhead = ledger.affordable(cost), 0 if ledger.budget.fits else CALL_WORK / cost
    each = int(min(max(fits / max(places, 1) - overhead, MIN_RIVALS, overhead), rivals, fits))
    steps = min(places, int(fits / (each + overhead))) if each > 1 else 0
    ledger.expected_work = ledger.work + max(steps * each, 1) * cost
    return each, steps
