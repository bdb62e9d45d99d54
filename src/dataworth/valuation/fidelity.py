"""How well values describe the user's model, by retraining it on subsets that they never saw."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.games import Game, Subsets
from dataworth.games.contract import Fold
from dataworth.problem import Problem
from dataworth.valuation.effect_draws import AllSizes

MIN_HALVES, MAX_HALVES, NOISE_HALVES = 24, 400, 48
MIN_PAIRED_BASES, MIN_BASES, MAX_BASES = 15, 64, 1024  # subsets to which each probed row is added
MAX_LEAST_WORK = 10.0  # modelled core-seconds that the fewest of those may take
PROBED_ROWS, MAX_BASE_ROWS = 48, 2000
MAX_BATCH_ROWS = 2**24
NEAR_ZERO = 0.2  # a fidelity below which values do not describe the model


@dataclass(frozen=True)
class Fidelity:
    """A Spearman correlation over `samples` halves or rows, and the most that noise allows."""

    spearman: float
    ceiling: float
    samples: int
    against: Literal["halves", "marginals", "paired marginals"]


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
    if (probe := _Probe.of(problem, values, rng)) is None:
        return None
    if MIN_BASES * probe.cost > max(work, MAX_LEAST_WORK):
        return None
    count = int(np.clip(work / probe.cost, MIN_BASES, MAX_BASES)) // 2
    first, second = (probe.gains(probe.bases(count, rng)) for _ in range(2))
    real = (first + second) / 2
    found = spearman(values[probe.rows], real)
    ceiling = _ceiling(found, (first - second).var() / 4, real.var())
    return Fidelity(found, ceiling, len(real), "marginals")


def by_paired_marginals(
    problem: Problem, values: Floats, work: float, rng: np.random.Generator
) -> Fidelity | None:
    """Effects against real gains on the same subsets, so that a few do. For fits with no noise."""
    if (probe := _Probe.of(problem, values, rng)) is None:
        return None
    bases = probe.bases(int(np.clip(work / probe.cost, MIN_PAIRED_BASES, MIN_BASES)), rng)
    games = problem.effect_games([np.append(b.weights, np.zeros(PROBED_ROWS)) for b in bases])
    predicted = np.zeros(len(values))
    for game, own, fold in zip(games, bases, problem.validation_folds, strict=True):
        (effects,) = game.stream(own.subsets, game.pieces(own.subsets))
        predicted[fold.members] += effects
    found = spearman(predicted[probe.rows], probe.gains(bases))
    return Fidelity(found, 1.0, len(probe.rows), "paired marginals")


class _Bases(NamedTuple):
    subsets: Subsets
    weights: Floats  # of each size


@dataclass(frozen=True)
class _Probe:
    """Rows from all over the ranking, and the folds in which they are added to subsets."""

    rows: Ints
    folds: list[Fold]

    @classmethod
    def of(cls, problem: Problem, values: Floats, rng: np.random.Generator) -> Self | None:
        n, folds = len(values), problem.game.folds()
        count = min(PROBED_ROWS, min(fold.game.n for fold in folds) * 2 // 5)
        if count < PROBED_ROWS // 6:
            return None
        places = np.arange(count) * n // count + rng.integers(n // count, size=count)
        return cls(np.sort(np.argsort(values)[places]), folds)

    @cached_property
    def cost(self) -> float:
        """Of adding each row to one subset."""
        game = self.folds[0].game
        sizes = np.arange(min(game.n, MAX_BASE_ROWS) + 1)
        law = _draws(game, np.arange(game.n)).law
        return (len(self.rows) + 1) * float(law[sizes] @ game.cost(sizes + 1))

    def bases(self, count: int, rng: np.random.Generator) -> list[_Bases]:
        """About `count` subsets of the other rows, by fold. Large ones count for nothing."""
        found = []
        for game, members in self.folds:
            draws = _draws(game, others := np.flatnonzero(~np.isin(members, self.rows)))
            drawn = next(draws.batches(-(-count // len(self.folds)), rng))
            lists = [others[rows[: MAX_BASE_ROWS + 1]] for rows in drawn]
            weights = draws.weights * (np.arange(len(others) + 1) <= MAX_BASE_ROWS)
            found.append(_Bases(Subsets.from_lists(lists, game.n), weights))
        return found

    def gains(self, bases: list[_Bases]) -> Floats:
        """Each row's weighted mean gain, summed over the folds that have it."""
        total = np.zeros(len(self.rows))
        for (game, members), (subsets, weights) in zip(self.folds, bases, strict=True):
            _, inside, own = np.intersect1d(self.rows, members, return_indices=True)
            each = Subsets.from_lists([own[:0], *own[:, None]], game.n)
            if counted := [rows for rows in subsets if weights[len(rows)]]:
                utilities = game(Subsets.concatenate([each.joined(rows) for rows in counted]))
                utilities = utilities.reshape(len(counted), -1)
                gains = utilities[:, 1:] - utilities[:, :1]
                total[inside] += weights[list(map(len, counted))] @ gains / len(subsets)
        return total


def _draws(game: Game, rows: Ints) -> AllSizes:
    labels = game.players.labels
    return AllSizes(0 * rows if labels is None else labels[rows])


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
