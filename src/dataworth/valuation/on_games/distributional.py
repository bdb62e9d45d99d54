"""Distributional Shapley (Ghorbani, Kim and Zou): Algorithms 1 and 2 on any game.

For a horizon m, a row's value is the mean over k = 1..m of its expected gain when added to k - 1
draws, with replacement, from a pool. A round draws one k and one such set for all the rows, and
divides each gain by m w(k), where w is the law of k.
"""

import itertools
import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.errors import InputError
from dataworth.games import Game, Mean, Subsets
from dataworth.games.wrappers import innermost, parts_of
from dataworth.settings import Chance, Count, Positive, Rule
from dataworth.budget import BATCH_ROWS, Metered
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.posed import Findings
from dataworth.valuation.scope import Options, Scope
from dataworth.valuation.on_games.sizes import SizeLaw, Weights, paired_sizes

Portion = Annotated[float, Rule(lambda x: 0 < x <= 1, "a number above 0, and at most 1")]

USUAL_HORIZON = 200
LONGEST_HORIZON = 1_000_000
BLOCK = 2.0  # modelled core-seconds of rounds that share the slices of the law, at least
FIRST = 40  # rounds in the first batch
SETTLED = 100  # rounds behind standard errors that a run may stop on
LISTED = 2**16  # fits, up to which every multiset is listed in place of sampling
ALONE = 0.025  # modelled seconds, from which a round is a batch of its own and shares its set


def _sizes(n: int, options: Options) -> Array:
    return np.geomspace(1, options["horizon"] or min(USUAL_HORIZON, n), 20).round()


def _fits(n: int, options: Options) -> float | None:
    if options["epsilon"]:
        return math.nan
    return options["rounds"] and (n * options["fraction"] + 1) * options["rounds"]


@Scope(1_000_000, "whole", sizes=_sizes, fits=_fits)
def distributional(
    game: Metered,
    rng: np.random.Generator,
    horizon: Count | None,
    pool: Any,
    rows: Any,
    fraction: Portion,
    weights: Weights,
    stability: Annotated[float, Rule(lambda x: 0 <= x <= 4, "a number from 0 to 4")],
    rounds: Count | None,
    epsilon: Positive | None,
    delta: Chance,
) -> Estimates:
    """Only the rows in `facts["valued"]` get a value."""
    drawn_from = _players("pool", pool, game.n, rng)
    valued = _share_of(np.unique(_players("rows", rows, game.n, rng)), fraction, game.labels, rng)
    horizon = horizon or min(USUAL_HORIZON, len(drawn_from))
    if horizon > LONGEST_HORIZON:
        raise InputError(f"method.horizon={horizon} is too long: give {LONGEST_HORIZON:,} or less.")
    parts = _parts(game, drawn_from, valued)
    law = SizeLaw(weights, stability, parts[0].game.cost(np.arange(1, horizon + 1)))
    if epsilon is not None and horizon > 1:
        if rounds is not None:
            raise InputError("method.rounds and method.epsilon both set the length: give one.")
        from dataworth.valuation.stability import rounds_needed

        rounds = rounds_needed(epsilon, delta, len(valued), law.chances, np.sign(law.chances))
    listed = horizon == 1 or (rounds is None and _can_list(game, parts, horizon))
    plays = np.bincount(np.concatenate([part.places for part in parts]), minlength=len(valued))
    if not plays.all():
        raise InputError("method.pool is too small for the folds: give more rows, or valid=.")
    per_round = sum(len(part.rows) + 1 for part in parts)
    game.require(
        per_round * (1 if listed else 1 + (rounds or 2) + (rounds or 0) % 2), "distributional"
    )
    known = np.zeros(len(valued))
    for part, size in itertools.product(parts, range(horizon if listed else 1)):
        known[part.places] += (yield from _listed(game, part, size)) / horizon
    facts = {"valued": valued, "horizon": horizon}

    def placed(sums: Floats) -> Floats:
        means = np.full(game.n, np.nan)
        means[valued] = sums / plays
        return means

    if listed:
        yield Findings(placed(known), placed(0 * known), exact=True, facts=facts)
        return
    (total, squares), done = np.zeros((2, len(valued))), 0
    for count in _batches(game, law, per_round, rounds):
        for part in parts:
            sizes = paired_sizes(law.chances, count, rng)
            gains = _gains(game, part, [rng.choice(part.pool, size) for size in sizes])
            terms = gains / (horizon * law.chances[sizes, None])  # (count, rows)
            if weights == "optimal" and epsilon is None:  # a guarantee is for a law that is fixed
                law.learn(sizes, gains)
            total[part.places] += terms.sum(0)
            squares[part.places] += np.square(terms[::2] - terms[1::2]).sum(0)
        done += count
        yield Findings(
            placed(known + total / done),
            placed(np.sqrt(squares) / done),
            settled=done >= (rounds or SETTLED / len(parts)),
            facts=facts | {"rounds": done},
        )


@dataclass(frozen=True)
class Part:
    """A game, with the pool and the valued rows as its players, and those rows' places."""

    game: Game
    pool: Ints
    rows: Ints
    places: Ints


def _parts(game: Metered, pool: Ints, valued: Ints) -> list[Part]:
    """Where folds take turns, a row is valued in each fold's game that it plays in."""
    parts = []
    whole = innermost(game)
    for own, players in parts_of(whole if isinstance(whole, Mean) else game.inner):
        names = np.full(game.n, -1)
        names[players] = np.arange(len(players))
        places, drawn = np.flatnonzero(names[valued] >= 0), names[pool][names[pool] >= 0]
        if len(places) and len(drawn):
            parts.append(Part(own, drawn, names[valued[places]], places))
    return parts


def _players(option: str, given: Any, n: int, rng: np.random.Generator) -> Ints:
    """Everybody, a random few, or the positions given."""
    if given is None:
        return np.arange(n)
    players = np.asarray(given)
    if players.dtype.kind in "iu" and players.ndim == 0 and 1 <= given <= n:
        return np.sort(rng.permutation(n)[:given])
    listed = players.dtype.kind in "iu" and players.ndim == 1 and len(players)
    if listed and 0 <= players.min() <= players.max() < n:
        return players.astype(np.int64)
    raise InputError(
        f"method.{option} is not allowed: give a count from 1 to {n}, a list of positions from 0 "
        f"to {n - 1}, or null for all."
    )


def _share_of(rows: Ints, fraction: float, labels: Array | None, rng: np.random.Generator) -> Ints:
    """A random share of each class, and at least one row of it."""
    if fraction == 1:
        return rows
    kinds = np.zeros(len(rows)) if labels is None else labels[rows]
    classes = (rng.permutation(rows[kinds == kind]) for kind in np.unique(kinds))
    return np.sort(np.concatenate([own[: max(1, round(fraction * len(own)))] for own in classes]))


def _can_list(game: Metered, parts: list[Part], horizon: int) -> bool:
    fits = 0
    for part in parts:
        if len(part.pool) * horizon > LISTED:
            return False
        fits += math.comb(len(part.pool) + horizon - 1, horizon - 1) * (len(part.rows) + 1)
    cost = float(parts[0].game.cost(np.array([horizon]))[0])
    in_time = (game.allowance.budget.seconds or math.inf) / cost / 2
    return fits <= min(LISTED, game.left(cost), in_time)


def _listed(game: Metered, part: Part, size: int) -> Generator[None, None, Floats]:
    """The exact mean gain over draws of `size` rows, from every multiset and its chance."""
    total, batch = np.zeros(len(part.rows)), game.batch(game.cost(np.array([size + 1]))[0], size)
    multisets = itertools.combinations_with_replacement(range(len(part.pool)), size)
    while some := list(itertools.islice(multisets, 1 + batch // len(part.rows))):
        repeats = ([len(list(run)) for _, run in itertools.groupby(own)] for own in some)
        ways = (math.factorial(size) // math.prod(map(math.factorial, own)) for own in repeats)
        chances = np.array([count / len(part.pool) ** size for count in ways])
        total += chances @ _gains(game, part, [part.pool[list(own)] for own in some])
        yield None
    return total


def _batches(game: Metered, law: SizeLaw, per_round: int, rounds: int | None) -> Iterator[int]:
    """Even numbers of rounds, until the budget or the given number is used up."""
    done = 0
    if rounds is not None:
        game.commit((rounds + rounds % 2) * per_round, math.inf)
    while True:
        cost = float(law.chances @ law.cost)
        # Longer batches have finer slices, so they grow with the run.
        wanted = min(max(game.batch(cost, 0), BLOCK / cost) // per_round, max(FIRST, done))
        count = int(min(max(wanted, 2), game.left(cost) // per_round)) // 2 * 2
        if count < 2 and done:
            return
        done += max(count, 2)
        yield max(count, 2)


def _gains(game: Metered, part: Part, sets: list[Ints]) -> Floats:
    """(sets, rows) gains from adding each row to each set, charged to `game`."""
    bare = Subsets.from_lists(sets, part.game.n)
    alone = part.game.cost(bare.sizes + 1) * len(part.rows) >= ALONE
    joined = np.empty((len(sets), len(part.rows)))
    for place in np.flatnonzero(alone):
        pieces = np.array_split(part.rows, 1 + len(part.rows) * len(sets[place]) // BATCH_ROWS)
        joined[place] = np.concatenate([part.game.extended(sets[place], own) for own in pieces])
    # Preparing a shared set costs more than it saves on the cheap rounds, so they go together.
    if not alone.all():
        each = Subsets.from_table(part.rows[:, None], part.game.n)
        batch = Subsets.concatenate([each.joined(sets[place]) for place in np.flatnonzero(~alone)])
        joined[~alone] = part.game(batch).reshape(-1, len(part.rows))
    game.fits += len(sets) * (len(part.rows) + 1)
    game.work += float(part.game.cost(bare.sizes + 1).sum()) * (len(part.rows) + 1)
    return joined - part.game(bare)[:, None]
