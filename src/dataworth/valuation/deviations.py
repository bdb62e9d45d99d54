"""How far values would move with other validation rows, or with another training seed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Floats


@dataclass(frozen=True)
class Deviations:
    """(lines, n) tables. A player's squares in `table` add up to that variance of its value.

    Where they are sampled, they also hold sampling noise, of which `noise` is another draw.
    """

    table: Floats
    noise: Floats

    @classmethod
    def exact(cls, table: Floats) -> "Deviations":
        return cls(table, np.zeros_like(table))

    @classmethod
    def of_halves(cls, first: Floats, second: Floats) -> "Deviations":
        """From two independent estimates of the table."""
        return cls((first + second) / 2, (first - second) / 2)

    def mapped(self, linear: Callable[[Floats], Floats]) -> "Deviations":
        """Those of a linear function of the (n,) values."""
        return Deviations(*(np.array(list(map(linear, x))) for x in (self.table, self.noise)))

    @property
    def freedom(self) -> int:
        """The degrees of freedom of `variance`. Unused lines are zero."""
        return max(int(np.nan_to_num(self.table).any(1).sum()) - 1, 1)

    @property
    def variance(self) -> Floats:
        """(n,). One player's noise is poorly known, so all lose the same share to it."""
        squares, noise = (np.square(x).sum(0, np.float64) for x in (self.table, self.noise))
        if not (known := squares > 0).any():
            return squares
        ratio = np.sqrt(noise[known]).sum() / np.sqrt(squares[known]).sum()
        return squares * max(1 - ratio**2, 0)


class HalfSums:
    """Sums sampled (lines, n) tables into two independent halves, in turn."""

    def __init__(self) -> None:
        self.sums: list[Floats | float] = [0.0, 0.0]
        self.counts = [0.0, 0.0]

    def add(self, table: Floats, count: float = 1) -> None:
        """`table` is a sum over `count` samples. One with gaps is of an older checkpoint."""
        if np.isfinite(table).all():
            half = int(self.counts[1] < self.counts[0])
            self.sums[half] = self.sums[half] + table
            self.counts[half] += count

    @property
    def deviations(self) -> Deviations | None:
        if not all(self.counts):
            return None
        first, second = (np.divide(*pair) for pair in zip(self.sums, self.counts, strict=True))
        return Deviations.of_halves(first, second)
