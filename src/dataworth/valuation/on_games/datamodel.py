"""Datamodels (Ilyas et al.): least squares of utility on which rows a random subset holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Array, Bools, Floats
from dataworth.budget import Metered
from dataworth.settings import Chance
from dataworth.valuation.base import GameScorer
from dataworth.valuation.deviations import HalfSums
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.on_games.banzhaf import binomial_weights
from dataworth.valuation.semivalue.engine import semivalue

MAX_ENUMERATED_PLAYERS = 12  # players whose regression is solved over all subsets
GROWTH = 1.5  # of the sample between two solves, so that all solves cost a few times the last
BLOCK = 2**18  # cells unpacked at a time


@dataclass(frozen=True)
class Datamodel(GameScorer):
    """Each row is in a subset with the chance `share`. A row's value is its coefficient."""

    share: Chance
    name = "datamodel"
    max_players = 50_000

    def estimates(self, game: Metered, rng: np.random.Generator) -> Estimates:
        n, size, ledger = game.n, self.share * game.n, game.ledger
        if n <= MAX_ENUMERATED_PLAYERS and 2**n <= ledger.cap.fits:
            # Presences are independent, so a coefficient is the row's mean gain under their law.
            yield from semivalue(game, rng, binomial_weights(n, self.share), self.name)
            return
        cost, least = game.cost_of(round(size) + 1), 2 * n + 2
        ledger.require(least, self.name)
        if ledger.left(cost) < least:
            ledger.commit(least, 1.1 * least * cost)
        masks, utilities, halves = [], [], HalfSums()
        fit, solved = Estimate(np.zeros(n), np.zeros(n)), 0
        while (
            count := int(min(game.batch(cost, n), ledger.left(cost), max(least, ledger.fits)))
        ) > 0:
            drawn = rng.random((count, n), np.float32) < self.share
            scores, deviations = game.with_deviations(drawn, game.resampling_is_due())
            utilities.append(scores)
            if deviations is not None and count >= 4:
                for half in (slice(0, None, 2), slice(1, None, 2)):
                    halves.add(*self._slope_sums(drawn[half], deviations[half]))
            masks.append(np.packbits(drawn, axis=1))
            if ledger.fits >= GROWTH * solved or ledger.left(cost) < 1:
                fit = _solve(
                    np.concatenate(masks), np.concatenate(utilities), fit.values, self.share
                )
                solved = ledger.fits
            yield replace(fit, deviations=halves.deviations)

    def _slope_sums(self, masks: Bools, table: Floats) -> tuple[Floats, int]:
        """(columns, n) sums whose means are the coefficients for each column, and their count."""
        centred = (table - table.mean(0)).astype(np.float32)
        return centred.T @ masks / (self.share * (1 - self.share)), len(masks) - 1


def _solve(packed: Array, utilities: Floats, start: Floats, share: float) -> Estimate:
    """Iterative least squares on masks kept as bits: no table grows with the square of n."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    count, n = len(packed), len(start)
    step = max(1, BLOCK // n)

    def blocks() -> Iterator[tuple[slice, Array]]:
        for first in range(0, count, step):
            which = slice(first, first + step)
            yield which, np.unpackbits(packed[which], axis=1, count=n).astype(np.float32)

    def forward(slopes: Floats) -> Floats:
        sums = np.concatenate([block @ slopes.astype(np.float32) for _, block in blocks()])
        return sums - sums.mean(dtype=np.float64)  # centring stands for the intercept

    def backward(residuals: Floats) -> Floats:
        centred = (residuals - residuals.mean()).astype(np.float32)
        return sum((centred[which] @ block for which, block in blocks()), np.zeros(n))

    target = utilities - utilities.mean()
    design = LinearOperator((count, n), forward, backward, dtype=np.float64)
    slopes = lsqr(design, target, atol=1e-6, btol=1e-6, iter_lim=40, x0=start)[0]
    spare = count - n - 1 if count > n + 1 else np.nan
    noise = np.square(target - forward(slopes)).sum() / spare
    stderr = np.full(n, np.sqrt(noise / (share * (1 - share) * spare)))
    explained = 1 - noise / utilities.var(ddof=1) if target.any() else np.nan
    return Estimate(slopes, stderr, settled=count > 2 * n, facts={"linear_r2": explained})
