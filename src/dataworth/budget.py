"""When a scorer stops, and how many fits it asks for at a time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Array
from dataworth.errors import InputError
from dataworth.games import Counted, Game
from dataworth.games.wrappers import parts_of
from dataworth.settings import Count, NonNegative, Positive, check_all

DEFAULT_FITS = 2**20
# The default cap in modelled core-seconds: the cost of this many half-size fits, within bounds.
TYPICAL_FITS, LEAST_WORK, MOST_WORK = 20_000, 60.0, 360.0
# The default target is a sound ranking. A run aims for the fine one while it has cost little.
RANKING_PRECISION, FINE_PRECISION, LITTLE_WORK = 0.3, 0.02, 0.3
BATCH_WORK = 2.0  # modelled core-seconds in one batch: long enough to hide its overhead
BATCH_ROWS, BATCH_FITS = 2_000_000, 16_000  # row numbers and fits in a batch, to bound its memory


@dataclass(frozen=True)
class Budget:
    """Caps on fits and wall-clock seconds, and the relative error at which to stop early."""

    fits: Count | None = None
    seconds: Positive | None = None
    precision: NonNegative | None = None

    def __post_init__(self) -> None:
        check_all("budget.", vars(self), Budget)

    @property
    def capped(self) -> bool:
        return self.fits is not None or self.seconds is not None

    @property
    def target(self) -> float:
        """Whoever gives a cap wants it used, so the default target is then much finer."""
        if self.precision is not None:
            return self.precision
        return FINE_PRECISION if self.capped else RANKING_PRECISION

    def nearness(self, error: float, work: float) -> float:
        """How much of the work to reach the target is done. Error falls as 1 / sqrt(work)."""
        near = (self.target / max(error, 1e-12)) ** 2
        if self.capped or self.precision is not None:
            return near
        return min(near, max(work / LITTLE_WORK, (FINE_PRECISION / max(error, 1e-12)) ** 2))

    def allowance(self, game: Game) -> "Allowance":
        if not self.capped:
            half = float(game.cost(np.array([game.n // 2 + 1]))[0])
            work = min(max(TYPICAL_FITS * half, LEAST_WORK), MOST_WORK)
            return Allowance(self, DEFAULT_FITS, work)
        return Allowance(self, self.fits or math.inf, math.inf)


@dataclass(frozen=True)
class Allowance:
    """A budget as caps for one game: on fits and on modelled work."""

    budget: Budget
    fits: float
    work: float
    parts: int = 1

    def shared_by(self, parts: int) -> "Allowance":
        fits = self.fits if math.isinf(self.fits) else self.fits // parts
        return replace(self, fits=fits, work=self.work / parts, parts=parts)


def expected(
    game: Game, budget: Budget, sizes: Array | None = None, fixed: float | None = None
) -> tuple[float, float]:
    """The most fits and modelled core-seconds that sampling on `game` takes under `budget`.

    `sizes` and `fixed` are a scorer's subsets and fits in one part of the game, where it states
    them. A run that reaches its precision takes less. Wall-clock caps are left to the caller.
    """
    (part, _), *others = parts_of(game)
    if sizes is None:  # as Shapley draws them
        cost = part.cost(sizes := np.arange(1, max(part.n, 2)))
        each = np.average(cost, weights=1 / (sizes * np.sqrt(cost * (1 - sizes / (part.n + 1)))))
    else:
        each = part.cost(sizes).mean()
    allowance, parts = budget.allowance(part), 1 + len(others)
    fits = min(allowance.fits, allowance.work / each, parts * 2.0 ** min(part.n, 60))
    fits = fits if fixed is None else parts * fixed
    return float(fits), float(fits * each)


def about(fits: float) -> str:
    """An expected count, to two digits."""
    return f"about {float(f'{fits:.2g}'):,.0f}"


class Metered(Counted):
    """The game that a scorer gets. It knows how much of the allowance is left."""

    def __init__(self, inner: Game, allowance: Allowance) -> None:
        super().__init__(inner)
        self.allowance = allowance

    @property
    def spent(self) -> float:
        """The share of the allowance that is gone."""
        return max(self.fits / self.allowance.fits, self.work / self.allowance.work)

    def left(self, cost: float) -> float:
        """How many more fits of this modelled cost are allowed."""
        return min(self.allowance.fits - self.fits, (self.allowance.work - self.work) / cost)

    def batch(self, cost: float, size: float) -> int:
        """How many fits of this modelled cost and size make a good batch.

        It follows from the work so far, and never from the budget, the clock or the workers. So
        a resumed or longer run asks for the same batches. They grow, to keep more workers busy,
        yet stay small beside the run, so that it ends near its deadline or its precision.
        """
        most = max(BATCH_WORK, 64 * cost, self.work / 24)
        work = max(min(self.work / 8, most), BATCH_WORK / 6, 4 * cost, 2 * self.inner.overhead)
        return max(2, int(min(work / cost, BATCH_ROWS / (size + 10), BATCH_FITS)))

    def commit(self, fits: float, work: float) -> None:
        """Take on a job of known length, in place of the default caps."""
        self.allowance = replace(self.allowance, fits=self.fits + fits, work=self.work + work)

    def require(self, fits: int, method: str) -> None:
        """Refuse a cap of the user's that leaves `method` nothing to report."""
        given = self.allowance.budget.fits
        if given is not None and self.allowance.fits < fits:
            raise InputError(
                f"budget.fits={given} is too small: method={method} needs at least "
                f"{fits * self.allowance.parts} fits here."
            )
