"""Drives a scorer until it is done, precise enough, or out of budget."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dataworth.arrays import Ints
from dataworth.games import Game
from dataworth.games.wrappers import parts_of
from dataworth.budget import Budget, Metered
from dataworth.valuation.estimate import Estimate, Estimates, average

Scorer = Callable[[Metered, np.random.Generator], Estimates]
Status = Literal["exact", "precision", "budget", "partial", "approximate"]


@dataclass(frozen=True)
class Progress:
    fits: int
    seconds: float
    done: float  # the expected share of the run
    error: float
    stage: str = ""  # where a job has several


@dataclass(frozen=True)
class Outcome:
    estimate: Estimate
    status: Status
    curve: list[Progress]


Watcher = Callable[[Progress], None]


def run(
    scorer: Scorer,
    game: Game,
    budget: Budget,
    seed: int,
    watch: Watcher | None,
    interruptible: bool = False,
) -> Outcome:
    """If `interruptible`, Ctrl-C ends the run with what it has, under the status `partial`."""
    # Valuing each part of a mean alone takes one fit for each sample, and not one for each part.
    parts = parts_of(game)
    allowance = budget.allowance(parts[0][0]).shared_by(len(parts))
    meters = [Metered(part, allowance) for part, _ in parts]
    generators = np.random.default_rng(seed).spawn(len(parts))
    streams = [scorer(meter, rng) for meter, rng in zip(meters, generators, strict=True)]
    curve: list[Progress] = []
    estimate, start = None, time.perf_counter()
    try:
        for estimate in _in_turn(streams, [players for _, players in parts], game.n):
            now, finished = _progress(estimate, meters, budget, time.perf_counter() - start, curve)
            curve.append(now)
            if watch:
                watch(now)
            if estimate and finished:
                break
    except KeyboardInterrupt:
        if not interruptible:
            raise
        nothing = Estimate(np.full(game.n, np.nan), np.full(game.n, np.nan), settled=False)
        return Outcome(estimate or nothing, "partial", curve or [Progress(0, 0.0, 0.0, np.inf)])
    assert estimate is not None  # every scorer ends on an estimate
    estimate = estimate.rounded(max(meter.largest for meter in meters))
    precise = estimate.settled and estimate.error <= budget.target > 0
    status: Status = "exact" if estimate.exact else "precision" if precise else "budget"
    return Outcome(estimate, status, curve)


def _progress(
    estimate: Estimate | None,
    meters: Sequence[Metered],
    budget: Budget,
    seconds: float,
    curve: Sequence[Progress],
) -> tuple[Progress, bool]:
    """Where the run stands, and whether it is precise enough or out of time."""
    error = estimate.error if estimate else np.inf
    settled = estimate is not None and estimate.settled
    near = budget.nearness(error, sum(meter.work for meter in meters)) if settled else 0.0
    # Stop now if the next step would end further from the deadline than this one did.
    step = seconds - (curve[-1].seconds if curve else 0)
    late = (seconds + step / 2) / (budget.seconds or np.inf)
    done = min(1.0, max(float(np.mean([meter.spent for meter in meters])), late, near))
    return Progress(sum(meter.fits for meter in meters), seconds, done, error), max(near, late) >= 1


def _in_turn(
    streams: Sequence[Estimates], players: Sequence[Ints], n: int
) -> Iterator[Estimate | None]:
    """Advance each stream by one step in turn, and yield their average once all have one."""
    latest: dict[int, tuple[Estimate, Ints]] = {}
    running = dict(enumerate(streams))
    while running:
        for part, stream in list(running.items()):
            try:
                estimate = next(stream)
            except StopIteration:
                del running[part]
                continue
            if estimate:
                latest[part] = estimate, players[part]
            yield average(list(latest.values()), n) if len(latest) == len(streams) else None
