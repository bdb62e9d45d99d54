"""The least core (Yan and Procaccia): the shares that leave no subset far short of its own gain.

With v(S) the gain over the empty set, it takes the least subsidy e for which some x has

    x(everyone) = v(everyone),   and   x(S) + e >= v(S)  for every other S that is not empty

and of those x the one of least norm. Where the subsets are too many, a sample stands in for them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.budget import Ledger, Metered
from dataworth.errors import DataworthError
from dataworth.games import Game, Subsets
from dataworth.settings import Count
from dataworth.valuation.base import GameScorer
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.semivalue.engine import exact_work
from dataworth.valuation.semivalue.sampling import all_subsets, draw_sizes, draw_subsets

FIRST_SAMPLE, SETTLED_SAMPLE = 4, 16  # subsets for each player, in each replicate
WORKING_SET = 4  # constraints for each player that a solve starts from
TOLERANCE = 1e-10  # of the solver, relative to the largest gain
MAX_STEPS = 200
BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)  # of each byte


@dataclass(frozen=True)
class LeastCore(GameScorer):
    """Sampled values are the mean over `replicates` samples, whose spread gives their errors."""

    replicates: Count
    name = "least_core"
    max_players = 1000
    by_fold = False

    def subset_sizes(self, game: Game) -> tuple[Ints, None]:
        return np.arange(1, game.n + 1), None

    def estimates(self, game: Metered, rng: np.random.Generator) -> Estimates:
        n, ledger = game.n, game.ledger
        if (work := exact_work(game)) is not None:
            ledger.commit(2**n, work)
        else:
            ledger.require(min(n + 2 + max(n, self.replicates), 2**n), self.name)
        # Single players bound the values, so every sample has them.
        ends, singles = game.ends(), np.eye(n if n > 1 else 0, n, dtype=bool)
        first = Subsets.from_masks(singles), game(singles)
        if work is None:
            yield from _sampled(game, rng, [_Program(ends, *first) for _ in range(self.replicates)])
            return
        program = _Program(ends, *first)
        for size in range(2, n):
            for subsets in all_subsets(size, n, game.batch(game.cost_of(size), size)):
                program.add(subsets, game(subsets))
                yield None
        values = program.solve(ledger)
        subsidy = float(program.shortfalls(values).max()) if n > 1 else 0.0
        yield Estimate(values, np.zeros(n), complete=True, facts={"subsidy": subsidy})


def _sampled(game: Metered, rng: np.random.Generator, programs: list["_Program"]) -> Estimates:
    """Each sample doubles in turn, and is solved again.

    All sizes are equally likely: the subsets that bind are small ones, which halves never are.
    """
    n, ledger, sizes = game.n, game.ledger, np.arange(game.n)
    law, cost = (sizes > 1) / (n - 2), float(game.cost(sizes[2:]).mean())
    solutions: dict[int, Floats] = {}
    estimate, drawn, last, each = None, 0, False, cost
    while not last:
        in_time = ledger.seconds_allowed / 3 / cost / len(programs)
        count, left = drawn or min(FIRST_SAMPLE * n, in_time), ledger.left(each) / len(programs)
        last = left < 1.5 * count
        count, before = max(int(left if last else count), 1), ledger.work
        drawn += count
        for place, program in enumerate(programs):
            for batch in _batches(count, game.batch(cost, n / 2)):
                subsets = draw_subsets(draw_sizes(law, batch, rng), n, rng)
                program.add(subsets, game(subsets))
                yield estimate
            solutions[place] = program.solve(ledger)
            settled = drawn >= SETTLED_SAMPLE * n and place == len(programs) - 1
            yield (estimate := _mean(np.array([*solutions.values()]), programs, settled))
        each = (ledger.work - before) / count / len(programs)  # with its share of the solves
        last = last or ledger.left(each) < len(programs)


def _batches(count: int, size: int) -> Iterator[int]:
    return (min(size, count - start) for start in range(0, count, size))


def _mean(solutions: Floats, programs: list["_Program"], settled: bool) -> Estimate:
    values, count = solutions.mean(0), len(solutions)
    stderr = np.full(len(values), np.nan)
    if count > 1:
        # From so few replicates a variance is often far too low, so it is drawn toward the mean.
        variance = solutions.var(0, ddof=1)
        stderr = np.sqrt((variance + np.maximum(variance.mean() - variance, 0) / 2) / count)
    subsidy = max(float(program.shortfalls(values).max()) for program in programs)
    note = (
        "The values and the subsidy hold for the sampled subsets. stderr shows how another sample "
        "of that size would differ, and not the distance to the least core of all subsets."
    )
    return Estimate(values, stderr, settled=settled, note=note, facts={"subsidy": subsidy})


class _Program:
    """Constraints, kept as bits. The first n are those of the single players."""

    def __init__(self, ends: tuple[float, float], singles: Subsets, utilities: Floats) -> None:
        self.n, self.nobody, self.total = singles.n, ends[0], ends[1] - ends[0]
        self.packed: list[Array] = []
        self.gains: list[Floats] = []
        self.values = np.full(self.n, self.total / self.n)
        self.add(singles, utilities)

    def add(self, subsets: Subsets, utilities: Floats) -> None:
        self.packed.append(np.packbits(subsets.matrix.toarray() > 0, axis=1))
        self.gains.append(utilities - self.nobody)

    def shortfalls(self, values: Floats) -> Floats:
        """v(S) - x(S) for each subset."""
        sums = np.pad(values, (0, -self.n % 8)).reshape(-1, 8) @ BITS.T  # by place and byte
        paid = [sums[np.arange(len(sums)), packed].sum(1) for packed in self.packed]
        return np.concatenate(self.gains) - np.concatenate(paid)

    def solve(self, ledger: Ledger) -> Floats:
        """On the constraints that are nearest to binding, with more until all of them hold."""
        n, packed, gains = self.n, np.concatenate(self.packed), np.concatenate(self.gains)
        if n == 1:
            return self.values
        unit = max(abs(self.total), gains.max()) or abs(gains).max() or 1.0
        working, shortfalls = np.arange(len(gains)) < n, self.shortfalls(self.values)
        while True:
            nearest = np.argsort(-np.where(working, -np.inf, shortfalls), kind="stable")
            working[nearest[: 50 + (WORKING_SET * n if working.sum() == n else n)]] = True
            masks = np.unpackbits(packed[working], axis=1, count=n) > 0
            self.values = unit * least_core(masks, gains[working] / unit, self.total / unit)
            ledger.charge(0, 2e-3 + masks.size * (1e-7 + 5e-10 * n))
            shortfalls = self.shortfalls(self.values)
            if shortfalls.max() <= shortfalls[working].max() + TOLERANCE * unit:
                return self.values


def least_core(masks: Bools, gains: Floats, total: float) -> Floats:
    """The least-norm x of the least subsidy. The (B, n) `masks` must bound it."""
    from scipy.linalg import null_space

    # The last player gets what the others leave, which frees its column for the subsidy.
    members, n = masks.astype(np.float64), masks.shape[1]
    A = members - members[:, -1:]
    A[:, -1] = 1
    z, binding = _interior_point(A, gains - total * members[:, -1], np.eye(n)[-1], 0.0)
    values, subsidy = np.append(z[:-1], total - z[:-1].sum()), z[-1]
    # That point lies inside the set of solutions, so what binds there binds on all of them.
    free = null_space(np.vstack([np.ones(n), members[binding]]))
    if not free.size:
        return values
    slack = (members @ values + subsidy - gains)[~binding]
    A, start = members[~binding] @ free, values @ free
    end, _ = _interior_point(A, A @ start - slack.clip(0), np.zeros(len(start)), 1.0)
    return values + free @ (end - start)


def _interior_point(A: Floats, b: Floats, c: Floats, curvature: float) -> tuple[Floats, Bools]:
    """The z of least c.z + curvature |z|² / 2 with A z >= b, and which rows bind.

    Mehrotra's predictor and corrector. On these dense, tall tables a step is one BLAS product,
    which makes it many times as fast as a sparse solver.
    """
    from scipy.linalg import cho_factor, cho_solve

    z, slack = np.zeros(len(c)), 1 + abs(b)
    dual = np.full(len(b), slack.max() if curvature else 1 / len(b))
    for _ in range(MAX_STEPS):
        primal_residual, dual_residual = A @ z - b - slack, c + curvature * z - dual @ A
        gap, feasible = slack @ dual, (abs(primal_residual) <= TOLERANCE * (1 + abs(b))).all()
        allowed = TOLERANCE * (1 + curvature * z @ z)
        if feasible and max(gap, np.square(dual_residual).max()) < allowed:
            return z, dual > slack
        weighted = A * np.sqrt(dual / slack)[:, None]
        normal = weighted.T @ weighted
        np.fill_diagonal(normal, normal.diagonal() * (1 + 1e-13) + curvature)
        factor, target = cho_factor(normal, check_finite=False), -slack * dual
        for predicting in (True, False):
            pull = (target - dual * primal_residual) / slack @ A - dual_residual
            dz = cho_solve(factor, pull, check_finite=False)
            d_slack = A @ dz + primal_residual
            d_dual = (target - dual * d_slack) / slack
            forward, backward = _step(slack, d_slack), _step(dual, d_dual)
            if predicting:
                reached = (slack + forward * d_slack) @ (dual + backward * d_dual)
                target += (reached / gap) ** 3 * gap / len(b) - d_slack * d_dual
        if curvature:  # which ties the two sides together
            forward = backward = min(forward, backward)
        z, slack, dual = z + forward * dz, slack + forward * d_slack, dual + backward * d_dual
    raise DataworthError("The least core's solver did not converge: use method=shapley.")


def _step(point: Floats, direction: Floats) -> float:
    """The longest, up to 1, that keeps `point` above zero."""
    return 1 / max(1.0, float((-direction / point).max()) / 0.99)
