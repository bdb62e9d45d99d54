"""One account of fits, modelled work and time, across all the games of a job."""

import math
import time
from typing import NamedTuple

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.games import Game, Subsets
from dataworth.games.wrappers import Wrapper
from dataworth.budget import BATCH_ROWS, Budget
from dataworth.valuation.driver import Progress, Watcher

# With no cap given, a search may cost this many fits, within these modelled core-seconds.
TYPICAL_FITS, LEAST_WORK, MOST_WORK = 15_000, 4.0, 60.0
PLANNED = 0.7  # the share of budget.seconds that is planned for, as a cost model can be wrong
BATCH_WORK = 1.0  # modelled core-seconds between looks at the clock
CALL = 0.004  # modelled seconds around each batch, whatever its size


class Cost(NamedTuple):
    fits: float
    seconds: float  # modelled, on one core


def cost_of(game: Game, size: float) -> float:
    return float(game.cost(np.array([math.ceil(size)]))[0])


class Meter:
    """Plans read only fits and modelled work. The clock can end a job, but never shapes one."""

    def __init__(self, budget: Budget, watch: Watcher | None = None, stage: str = "") -> None:
        self.budget, self.watch, self.stage = budget, watch, stage
        self.fits, self.work, self.expected = 0, 0.0, math.inf
        self.start, self.share = time.perf_counter(), 1.0
        self.parent: Meter | None = None

    def part(self, share: float) -> "Meter":
        """An account for one step, with this share of the caps. What it spends counts here too."""
        fits, seconds = self.budget.fits, self.budget.seconds
        caps = Budget(fits and max(int(fits * share), 1), seconds and seconds * share)
        part = Meter(caps)
        part.share, part.parent = self.share * share, self
        return part

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.start

    @property
    def late(self) -> bool:
        return self.seconds >= (self.budget.seconds or math.inf)

    def allowed(self, cost: float) -> float:
        """How many more fits of this modelled cost the user's caps allow."""
        work = PLANNED * (self.budget.seconds or math.inf)
        return max(0, min((self.budget.fits or math.inf) - self.fits, (work - self.work) / cost))

    def affordable(self, cost: float) -> int:
        """The same, for a search that has no end of its own and so needs a default cap."""
        if self.budget.capped:
            return int(self.allowed(cost))
        work = min(max(TYPICAL_FITS * cost, LEAST_WORK), MOST_WORK) * self.share
        return int(max(0, work - self.work) / cost)

    def batch(self, cost: float, size: float) -> int:
        """How many fits of this modelled cost and size to ask for at once."""
        work = min(BATCH_WORK, (self.budget.seconds or math.inf) / 10)
        return max(2, int(min(work / cost, BATCH_ROWS / (size + 10))))

    def charge(self, fits: int, work: float) -> None:
        self.fits, self.work = self.fits + fits, self.work + work
        if self.parent:
            self.parent.charge(fits, work)
        if self.watch:
            timed = self.seconds / (self.budget.seconds or math.inf)
            done = min(max(self.work / self.expected, timed), 0.99)
            self.watch(Progress(self.fits, self.seconds, done, math.inf, self.stage))

    def counting(self, game: Game) -> Game:
        return Charged(game, self)


class Charged(Wrapper):
    def __init__(self, inner: Game, meter: Meter) -> None:
        super().__init__(inner)
        self.meter = meter

    def evaluate(self, subsets: Subsets) -> Array:
        utilities = self.inner(subsets)
        self.meter.charge(len(subsets), float(self.cost(subsets.sizes).sum()))
        return utilities


def in_batches(game: Game, subsets: Subsets, meter: Meter) -> Floats:
    """Utilities, a batch at a time so that progress shows."""
    size = subsets.sizes.mean()
    pieces = -(-len(subsets) // meter.batch(cost_of(game, size), size))
    batches = np.array_split(np.arange(len(subsets)), pieces)
    return np.concatenate([game(subsets.take(batch)) for batch in batches])
