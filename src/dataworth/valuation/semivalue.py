"""One estimator for every semivalue, in which each fit informs every row.

A semivalue gives row i the weight w[k] on its mean gain over the subsets of size k without it.
With p = s/n and z = 1 when i is in S, that equals

    sum over s = 0..n of  E[ u(S) (z w[s-1]/p - (1-z) w[s]/(1-p))  |  size s ]

so a uniform subset of any size gives a term for all rows. Sizes with few subsets are summed in
full. The rest are sampled in proportion to spread / sqrt(cost), which is the allocation of least
variance for the work, after a surrogate has taken out what it can explain.
"""

import math
from collections.abc import Generator

import numpy as np
from scipy.special import binom

from dataworth.arrays import Floats
from dataworth.games import Subsets
from dataworth.valuation.budget import Metered
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.pairs import Pairs
from dataworth.valuation.sampling import all_subsets, draw_sizes, draw_subsets
from dataworth.valuation.surrogate import Surrogate

PILOT = 6  # fits for each band of sizes
PILOT_WORK = 20.0  # modelled core-seconds, past which a slow learner gets fewer
FLOOR = 0.03  # the share of draws that ignores the measured spread, so that no size is starved
LEAST_FITS = 8
QUICK = 30.0  # modelled core-seconds of enumeration that the default budget allows


class Terms:
    """A subset of size s adds u * inside[s] to each row in it and u * outside[s] to the others."""

    def __init__(self, weights: Floats) -> None:
        n = len(weights)
        sizes = np.arange(n + 1)
        below, above = np.append(0, weights), np.append(weights, 0)  # w[s-1], w[s]
        self.inside = below * n / np.maximum(sizes, 1)
        self.outside = -above * n / np.maximum(n - sizes, 1)
        self.norm = np.sqrt(below * self.inside - above * self.outside)  # rms over rows

    def total(self, subsets: Subsets, amounts: Floats, power: int = 1) -> Floats:
        """(n,) sums over the subsets of (amount * coefficient) ** power."""
        inside = (amounts * self.inside[subsets.sizes]) ** power
        outside = (amounts * self.outside[subsets.sizes]) ** power
        gaps = np.repeat(inside - outside, subsets.sizes)
        return np.bincount(subsets.rows, gaps, subsets.n) + outside.sum()


def semivalue(game: Metered, rng: np.random.Generator, weights: Floats, method: str) -> Estimates:
    """Exact if all subsets are within the budget, else unbiased with standard errors."""
    terms = Terms(weights)
    if (work := _exact_work(game)) is not None:
        game.commit(2**game.n, work)
        values = np.zeros(game.n)
        for size in range(game.n + 1):
            values += yield from _summed(game, terms, size)
        yield Estimate.known(values)
    else:
        game.require(min(LEAST_FITS, 2**game.n), method)
        yield from _sampled(game, rng, terms)


def _exact_work(game: Metered) -> float | None:
    """The modelled work of fitting every subset, if the budget allows it."""
    allowance, sizes = game.allowance, np.arange(game.n + 1)
    if game.n > 40 or 2**game.n > allowance.fits:
        return None
    work = float(binom(game.n, sizes) @ game.cost(sizes))
    if allowance.budget.capped:
        limit = (allowance.budget.seconds or math.inf) / allowance.parts / 2
    else:  # sampling takes a thousand fits or so anyway
        limit = allowance.work if game.n <= 10 else QUICK / allowance.parts
    return work if work <= limit or game.n <= 3 else None


def _summed(game: Metered, terms: Terms, size: int) -> Generator[None, None, Floats]:
    """The exact term of one size."""
    total, batch = np.zeros(game.n), game.batch(game.cost(np.array([size]))[0], size)
    for subsets in all_subsets(size, game.n, batch):
        total += terms.total(subsets, game(subsets))
        yield None
    return total / math.comb(game.n, size)


def _sampled(game: Metered, rng: np.random.Generator, terms: Terms) -> Estimates:
    n, sizes = game.n, np.arange(game.n + 1)
    cost, population = game.cost(sizes), binom(n, sizes)
    surrogate = Surrogate(n, game.ends(), game.labels, game.quiet)
    known = np.full(n, terms.inside[n] * surrogate.ends[1] + terms.outside[0] * surrogate.ends[0])
    open_ = (sizes > 0) & (sizes < n)
    yield from _pilot(game, rng, surrogate, cost)
    total, squares, drawn, mass = np.zeros(n), np.zeros(n), 0, 0.0
    while True:
        law = _law(terms, surrogate, cost, open_)
        # A size is summed in full once it has been drawn as often as it has subsets.
        for size in np.flatnonzero((population <= law * drawn) & (open_.sum() > 2)).tolist():
            if 2 * population[size] <= game.left(cost[size]) and open_.sum() > 1:
                known = known + (yield from _summed(game, terms, size))
                open_[size] = False
                law = _law(terms, surrogate, cost, open_)
        # Batches grow, so the surrogate is refreshed often while it still learns fast.
        each = float(law @ cost)
        count = min(game.batch(each, float(law @ sizes)), max(500, 2 * n, drawn))
        count = int(min(count, max(game.left(each), 0 if drawn else 2)))
        if count < 1:
            return
        # Each batch is unbiased alone. Later ones have a better surrogate, so they count more.
        weight = (drawn + count / 2) ** 0.2
        closed_form = known + surrogate.semivalue(terms.inside * open_, terms.outside * open_)
        sums, square_sums = _batch(game, rng, terms, surrogate, law, count)
        total += weight * (sums + count * closed_form)
        squares += weight**2 * square_sums
        drawn, mass = drawn + count, mass + weight * count
        stderr = np.sqrt(np.maximum(squares, 0)) / mass
        yield Estimate(total / mass, stderr, settled=drawn >= max(1000, 2 * n))


def _batch(
    game: Metered,
    rng: np.random.Generator,
    terms: Terms,
    surrogate: Surrogate,
    law: Floats,
    count: int,
) -> tuple[Floats, Floats]:
    """Each row's sums of the remainder's terms and of their squares. The surrogate then learns."""
    sizes, pairs = draw_sizes(law, count, rng), None
    alone = count - int(surrogate.paired[surrogate.band[sizes]].sum()) // 2 * 2
    subsets = singles = draw_subsets(sizes[:alone], game.n, rng)
    if surrogate.quiet is not None and alone < count:
        pairs = Pairs.draw(sizes[alone:], surrogate.quiet, rng)
        subsets = Subsets.concatenate([singles, pairs.subsets()])
    remainders = surrogate.remainders(subsets, game(subsets))
    amounts = remainders / law[subsets.sizes]
    sums, squares = (terms.total(singles, amounts[:alone], power) for power in (1, 2))
    if pairs:
        each = pairs.terms(amounts[alone:], terms.inside, terms.outside)
        sums, squares = sums + each.sum(0), squares + np.square(each).sum(0)
    surrogate.learn(subsets, remainders)
    return sums, squares


def _pilot(
    game: Metered, rng: np.random.Generator, surrogate: Surrogate, cost: Floats
) -> Generator[None, None, None]:
    """A few fits in every band, to learn its mean and spread. They enter no estimate."""
    law = 1 / np.bincount(surrogate.band[1:-1])[surrogate.band]
    law[[0, -1]] = 0
    law /= law.sum()
    each, size = float(law @ cost), float(law @ np.arange(game.n + 1))
    in_time = (game.allowance.budget.seconds or math.inf) / game.allowance.parts / each
    wanted = np.clip(PILOT_WORK / each, surrogate.bands, PILOT * surrogate.bands)
    count = max(2, int(min(wanted, game.left(each) / 3, in_time / 3)))
    subsets = draw_subsets(draw_sizes(law, count, rng), game.n, rng)
    utilities, batch = [], game.batch(each, size)
    for start in range(0, count, batch):
        utilities.append(game(subsets.take(np.arange(start, min(start + batch, count)))))
        yield None
    surrogate.start(subsets, np.concatenate(utilities))


def _law(terms: Terms, surrogate: Surrogate, cost: Floats, open_: np.ndarray) -> Floats:
    """The probability of each size."""
    base = terms.norm / np.sqrt(cost) * open_
    # Where nothing is measured, expect the spread of a mean of s draws.
    guess = base / np.sqrt(np.arange(len(base)) + 1)
    # Spreads move in steps, so that another machine's rounding seldom changes what is drawn.
    variance = (surrogate.variance / (1 + surrogate.paired))[surrogate.band]
    measured = base * (variance > 0) * 2 ** (np.round(1.5 * np.log2(variance + 1e-300)) / 3)
    doubt = max(FLOOR, surrogate.bands / surrogate.count.sum()) if measured.any() else 1
    law = min(doubt, 1) * guess / guess.sum()
    return law if doubt >= 1 else law + (1 - doubt) * measured / measured.sum()
