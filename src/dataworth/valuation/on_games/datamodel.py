"""Datamodels (Ilyas et al.): least squares of utility on which rows a random subset holds."""

from collections.abc import Iterator

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.settings import Chance
from dataworth.valuation.on_games.banzhaf import binomial_weights
from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.posed import Findings
from dataworth.valuation.scope import Scope
from dataworth.valuation.semivalue.engine import semivalue

FEW = 12  # players whose regression is solved over all subsets
GROWTH = 1.5  # of the sample between two solves, so that all solves cost a few times the last
BLOCK = 2**18  # cells unpacked at a time


@Scope(50_000)
def datamodel(game: Metered, rng: np.random.Generator, share: Chance) -> Estimates:
    """Each row is in a subset with the chance `share`. A row's value is its coefficient."""
    n, size = game.n, share * game.n
    if n <= FEW and 2**n <= game.allowance.fits:
        # Presences are independent, so a coefficient is the row's mean gain under their law.
        yield from semivalue(game, rng, binomial_weights(n, share), "datamodel")
        return
    cost, least = float(game.cost(np.array([round(size) + 1]))[0]), 2 * n + 2
    game.require(least, "datamodel")
    if game.left(cost) < least:
        game.commit(least, 1.1 * least * cost)
    masks, utilities = [], []
    fit, solved = Findings(np.zeros(n), np.zeros(n)), 0
    while (count := int(min(game.batch(cost, n), game.left(cost), max(least, game.fits)))) > 0:
        drawn = rng.random((count, n), np.float32) < share
        utilities.append(game(drawn))
        masks.append(np.packbits(drawn, axis=1))
        if game.fits >= GROWTH * solved or game.left(cost) < 1:
            fit = _solve(np.concatenate(masks), np.concatenate(utilities), fit.values, share)
            solved = game.fits
        yield fit


def _solve(packed: Array, utilities: Floats, start: Floats, share: float) -> Findings:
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
    return Findings(slopes, stderr, settled=count > 2 * n, facts={"linear_r2": explained})
