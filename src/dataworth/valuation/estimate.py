"""What a scorer yields as it goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.blocks import BLOCKS
from dataworth.valuation.deviations import Deviations

MANY = 40  # rows, from which quartiles and ranks mean something
ROUNDING = 1e-13  # of the largest utility: what summing millions of them can leave over
NORMAL = 0.93  # makes the two errors agree on normal values


@dataclass(frozen=True)
class Estimate:
    """(n,) values and their standard errors. NaN stands for a player that has no value."""

    values: Floats
    stderr: Floats
    complete: bool = False  # nothing is left to sample
    settled: bool = True  # false while too few samples stand behind `stderr` to stop on it
    note: str | None = None
    columns: dict[str, Array] = field(default_factory=dict)  # further (n,) columns of the result
    facts: dict[str, float] = field(default_factory=dict)  # figures for its summary
    valued: Ints | None = None  # where only these players are valued, and the rest can be priced
    deviations: Deviations | None = None  # over blocks of validation rows
    errors: Floats | None = None  # (lines, n) whose squares add up to those of `stderr`
    across_seeds: bool = False  # `stderr` covers the training seed too

    @classmethod
    def without_error(
        cls, values: Floats, note: str | None = None, deviations: Deviations | None = None
    ) -> "Estimate":
        return cls(values, np.zeros(len(values)), complete=True, note=note, deviations=deviations)

    def rounded(self, scale: float) -> "Estimate":
        """Zero in place of what is only the rounding error of utilities as large as `scale`."""
        values, stderr = (
            np.where(abs(x) <= ROUNDING * scale, 0.0, x) for x in (self.values, self.stderr)
        )
        return replace(self, values=values, stderr=stderr)

    @property
    def error(self) -> float:
        """The typical standard error, relative to how much the true values differ.

        A few extreme rows can hold most of the variance while the rest are ranked by noise, so
        both are those of the middle half, with its range scaled to a standard deviation.
        """
        if self.valued is not None:  # they stand in for the rest
            rows = np.resize(self.valued, len(self.values))
            rows[self.valued] = self.valued
            return Estimate(self.values[rows], self.stderr[rows]).error
        noise = float(np.square(self.stderr).mean())
        if not noise > 0:
            return 0.0 if noise == 0 else np.inf
        spread = self.values.var()
        if len(self.values) >= MANY:
            low, high = np.percentile(self.values, [25, 75])
            spread = min(spread, ((high - low) / 1.349) ** 2)
            middle = (self.values >= low) & (self.values <= high)
            noise = max(float(np.square(self.stderr[middle]).mean()), noise / 2)
        # Rows that are all worth the same have no spread, so a tenth of their size stands in.
        floor = np.square(self.values).mean() / 100 - noise
        error = float(np.sqrt(noise / max(spread - noise, floor, 1e-2 * noise)))
        # Rows of truly equal value never settle into ranks, so they may only double the error.
        return max(error, min(self._rank_error(), 2 * error)) if len(self.values) >= MANY else error

    def _rank_error(self) -> float:
        """The error at which normal values would change ranks between seeds as much as these.

        It is the larger where values form clusters, such as one for each class.
        """
        values, stderr = (own[:: 1 + len(own) // 5000] for own in (self.values, self.stderr))
        low, high = (np.sort(values).searchsorted(values + shift) for shift in (-stderr, stderr))
        unsettled = min(12 * np.square((high - low) / (2 * len(values))).mean(), 0.99)
        return float(np.sqrt(NORMAL * unsettled / (1 - unsettled)))


# A scorer yields after each batch of fits: its estimate so far, or None if that has not changed.
Estimates = Iterator[Estimate | None]


def average(parts: Sequence[tuple[Estimate, Ints]], n: int) -> Estimate:
    """The values of a mean of games, from independent estimates on each part's players."""
    if len(parts) == 1 and len(parts[0][1]) == n:
        return parts[0][0]
    values, variance = np.zeros(n), np.zeros(n)
    for estimate, players in parts:
        values[players] += estimate.values
        variance[players] += np.square(estimate.stderr)
    return Estimate(
        values / len(parts),
        np.sqrt(variance) / len(parts),
        complete=all(estimate.complete for estimate, _ in parts),
        settled=all(estimate.settled for estimate, _ in parts),
        note=parts[0][0].note,
        deviations=_mean_deviations(parts, n),
    )


def _mean_deviations(parts: Sequence[tuple[Estimate, Ints]], n: int) -> Deviations | None:
    """The parts have other validation rows, so their deviations are independent and add up."""
    table, noise = np.zeros((2, BLOCKS, n))
    for estimate, players in parts:
        if estimate.deviations is None:
            return None
        table[:, players] += estimate.deviations.table
        noise[:, players] += estimate.deviations.noise
    return Deviations(table / len(parts), noise / len(parts))
