"""How well values describe the user's model, by retraining it on subsets that they never saw."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.games import Game, Subsets
from dataworth.problem import Problem
from dataworth.valuation.effect_draws import AllSizes

MIN_HALVES, MAX_HALVES, NOISE_HALVES = 24, 400, 48
MIN_BASES, MAX_BASES = 64, 1024  # subsets to which each probed row is added
MAX_LEAST_WORK = 20.0  # modelled core-seconds that the fewest of those may take
PROBED_ROWS, MAX_BASE_ROWS = 48, 4000
MAX_BATCH_ROWS = 2**24
NEAR_ZERO = 0.2  # a fidelity below which values do not describe the model


@dataclass(frozen=True)
class Fidelity:
    """A Spearman correlation over `samples` halves or rows, and the most that noise allows."""

    spearman: float
    ceiling: float
    samples: int
    against: Literal["halves", "marginals"]


def least_work(problem: Problem) -> float:
    """Modelled core-seconds of the smallest check."""
    return 4 / 3 * MIN_HALVES * problem.game.cost_of(len(problem.data.pool) / 2)


def by_halves(problem: Problem, values: Floats, work: float, rng: np.random.Generator) -> Fidelity:
    """Random halves' real utilities against the sums of their rows' values.

    Some are fitted again from another seed and without one row, which shows training's noise.
    """
    game, n = problem.game, len(values)
    count = int(np.clip(MIN_HALVES * work / least_work(problem), MIN_HALVES, MAX_HALVES))
    sums, utilities, repeated = [], [], list[Ints]()
    for batch in np.array_split(np.arange(count), 1 + count * n // MAX_BATCH_ROWS):
        # One size for all, or else the size alone would make the two agree.
        halves = [np.sort(rng.permutation(n)[: (n + 1) // 2]) for _ in batch]
        sums += [np.nansum(values[rows]) for rows in halves]
        utilities += game(Subsets.from_lists(halves, n)).tolist()
        repeated += halves[: min(count // 3, NOISE_HALVES) - len(repeated)]
    nudged = [np.delete(rows, rng.integers(len(rows), size=int(n > 400))) for rows in repeated]
    gaps = problem.reseeded().game(Subsets.from_lists(nudged, n)) - utilities[: len(nudged)]
    found = spearman(np.array(sums), np.array(utilities))
    ceiling = _ceiling(found, gaps.var(ddof=1) / 2, float(np.var(utilities, ddof=1)))
    return Fidelity(found, ceiling, count, "halves")


def by_marginals(
    problem: Problem, values: Floats, work: float, rng: np.random.Generator
) -> Fidelity | None:
    """A few rows' values against their real mean gains over subsets of all sizes.

    Halves are no test of Shapley values, most of which comes from small subsets. None if `work`
    is too little.
    """
    folds, n = problem.game.folds(), len(values)
    if (count := min(PROBED_ROWS, n // 3)) < PROBED_ROWS // 6:
        return None
    places = ((np.arange(count) + rng.random(count)) * n / count).astype(int)
    probed, game = np.unique(np.argsort(values)[places]), folds[0].game
    sizes = np.arange(min(game.n, MAX_BASE_ROWS) + 1)
    each = (count + 1) * float(_draws(game, np.arange(game.n)).law[sizes] @ game.cost(sizes + 1))
    if MIN_BASES * each > max(work, MAX_LEAST_WORK):
        return None
    bases = -(-int(np.clip(work / each, MIN_BASES, MAX_BASES)) // (2 * len(folds)))
    first, second = halves = np.zeros((2, len(probed)))
    for game, members in folds:
        _, inside, own = np.intersect1d(probed, members, return_indices=True)
        for half in halves:
            half[inside] += _mean_gains(game, own, bases, rng)
    real = (first + second) / 2
    found = spearman(values[probed], real)
    ceiling = _ceiling(found, (first - second).var() / 4, real.var())
    return Fidelity(found, ceiling, len(probed), "marginals")


def _draws(game: Game, rows: Ints) -> AllSizes:
    labels = game.players.labels
    return AllSizes(0 * rows if labels is None else labels[rows])


def _mean_gains(game: Game, probed: Ints, count: int, rng: np.random.Generator) -> Floats:
    """Over `count` subsets of the other rows, of which the largest are left out."""
    others = np.setdiff1d(np.arange(game.n), probed)
    if not len(others):
        return np.zeros(len(probed))
    draws, each = _draws(game, others), Subsets.from_lists([probed[:0], *probed[:, None]], game.n)
    bases = [others[rows] for rows in next(draws.batches(count, rng)) if len(rows) <= MAX_BASE_ROWS]
    if not bases:
        return np.zeros(len(probed))
    utilities = game(Subsets.concatenate([each.joined(base) for base in bases]))
    utilities = utilities.reshape(len(bases), -1)
    return draws.weights[list(map(len, bases))] @ (utilities[:, 1:] - utilities[:, :1]) / count


def _ceiling(found: float, noise: float, variance: float) -> float:
    """It is an estimate too, and cannot truly be below the correlation that was `found`."""
    return max(found, float(np.sqrt(max(1 - noise / variance, 0))) if variance > 0 else 0.0)


def spearman(first: Floats, second: Floats) -> float:
    """0 where either is constant."""
    a, b = (ranks - ranks.mean() for ranks in map(_ranks, (first, second)))
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else 0.0


def _ranks(numbers: Floats) -> Floats:
    """Ties share one. SciPy's statistics would take longer to import than most checks take."""
    ordered = np.sort(numbers)
    return (ordered.searchsorted(numbers) + ordered.searchsorted(numbers, "right")) / 2
