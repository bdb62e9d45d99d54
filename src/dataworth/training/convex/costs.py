"""Which way to solve a subset of each size, from modelled costs.

The constants are nanoseconds on one core that multiplies matrices at 40 GFLOP/s. Only their
ratios matter to the choice, and the choice changes a fit only within the solver's tolerance.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dataworth.arrays import Array, Floats, Ints

GRAM_ROWS = 4096  # the largest pool whose n-by-n Gram matrix is kept
WIDE = 800  # axes, from which an eigendecomposition of all costs more than it saves
CLASS_AXES = 96  # the stiffest axes, among which each class gets a basis of its own


def explicit_axes(size: int) -> int:
    """The stiffest axes, which the kernel form preconditions. A larger subset repays more."""
    return 8 if size < 64 else 32


class SolverKind(IntEnum):
    MASKED = 0  # conjugate gradients on the whole pool, one matrix product for all models
    GATHERED = 1  # the same on each subset's own rows
    KERNEL = 2  # the same on each subset's Gram matrix
    NEWTON = 3


@dataclass(frozen=True)
class Costs:
    n: int
    r: int
    outputs: int
    quadratic: bool
    stiff: bool

    def solvers(self, sizes: Array) -> Ints:
        return self._table(sizes).argmin(0)

    def seconds(self, sizes: Array, scored: int) -> Floats:
        metric = 4 if self.outputs > 1 else 3 if self.quadratic else 1
        scoring = self.outputs * (self._predicting(sizes, scored) + scored * metric)
        return 1e-9 * (self._table(sizes).min(0) + scoring + 30 * sizes + 500)

    def _predicting(self, sizes: Array, scored: int) -> Array | float:
        return scored * np.minimum(0.05 * self.r, 0.12 * sizes + 1e9 * (self.n > GRAM_ROWS))

    def extension(self, shared: int, count: int) -> float:
        """Seconds for `count` fits that each add one row to the same `shared` rows."""
        K, q = self.outputs, min(shared, self.r)
        step = K * (0.1 * q * (shared + q) + 7 * (shared + q))
        prepare = 5e6 + K * (0.3 * q**3 + 60 * q * q) + 0.2 * shared * q * self.r
        return 1e-9 * (prepare + count * ((3 if self.quadratic else 8) * step + 0.1 * q * self.r))

    def cells(self, solver: SolverKind, sizes: Array) -> Array:
        """Numbers that an iteration touches for one model, in float32's worth of bytes."""
        r, K = self.r, self.outputs
        by_solver = {
            SolverKind.MASKED: 2 * K * (self.n + r) + 0 * sizes,
            SolverKind.GATHERED: sizes * r + 6 * K * (sizes + r),
            SolverKind.KERNEL: sizes * (sizes + 10 * K + (r if self.n > GRAM_ROWS else 0)),
            SolverKind.NEWTON: sizes * r * (K + 1) + (K * np.minimum(sizes, r)) ** 2,
        }
        return by_solver[solver] * (1 + self.stiff)

    def scoring_cells(self, scored: int) -> int:
        """The same for scoring it."""
        return self.outputs * scored

    def _table(self, sizes: Array) -> Floats:
        """(solvers, sizes) nanoseconds for each fit."""
        n, r, K, s = self.n, self.r, self.outputs, np.maximum(sizes, 1).astype(np.float64)
        row, stream = 5.5 * K, 0.14 + 0.09 * K  # a row's loss; a matrix entry that is not shared
        steps = (5 + 3 * r / (r + s) + 9 * r / (r + 300)) * (1 - 0.4 * np.minimum(s / n, 1))
        steps = steps * (10 if self.stiff else 1.5 if self.quadratic else 1)
        steps = steps * (1 + r / 700 * (r > WIDE))  # only its leading axes are preconditioned
        harder = K**0.35  # many classes take more steps, and more passes in each
        steps = steps * harder
        turn = 3 * K * r + 0.12 * K * min(r, CLASS_AXES) ** 2 * (K > 1)
        masked = steps * (0.1 * K * n * r + 1.3 * row * n + turn)
        gathered = steps * (2.8 * stream * s * r + 2 * row * s + 2 * turn + 800) + 0.8 * s * r
        gram = 4.0 if n <= GRAM_ROWS else 0.06 * r
        kernel = (6 + np.sqrt(s)) * (3 if self.quadratic else harder**0.6) * (
            2.5 * stream * s * s + 6 * row * s + 400 * K
        ) + gram * s * s
        q = np.minimum(s, r)
        each = 0.15 * s * (K * q) ** 2 + 0.06 * (K * q) ** 3 + 8 * (K * q) ** 2 + 40 * K * s
        newton = (2 if self.quadratic else 12) * (each + 3 * s * q + 500) + r * s * (
            1 + 0.5 * q * (s < r)
        )
        if self.stiff:  # the kernel form has no preconditioner, and a Gram matrix squares the scale
            kernel = np.where(s > r / 4, np.inf, 10 * kernel)
        return np.stack([masked, gathered, kernel, newton])


@dataclass(frozen=True)
class SparseCosts(Costs):
    """Sparse features have the masked and the gathered form only."""

    entries: float  # in a row, on average
    reach: float  # see `Objective`

    def extension(self, shared: int, count: int) -> float:
        return np.inf

    def cells(self, solver: SolverKind, sizes: Array) -> Array:
        r, K, q = self.r, self.outputs, self._columns(sizes)
        if solver == SolverKind.NEWTON:
            return sizes * q * (K + 1) + (K * np.minimum(sizes, q)) ** 2 + K * r
        if solver == SolverKind.MASKED:
            return (2 * K * (self.n + r) + 0 * sizes) * (1 + self.stiff)
        return (2 * sizes * self.entries + 4 * K * (sizes + q) + K * r / 64) * (1 + self.stiff)

    def scoring_cells(self, scored: int) -> int:
        return self.outputs * (scored + self.r)

    def _columns(self, sizes: Array) -> Array:
        """About how many a subset uses."""
        return 1 / (1 / self.r + 1.5 / (np.maximum(sizes, 1) * self.entries))

    def _predicting(self, sizes: Array, scored: int) -> Array | float:
        return scored * (0.15 * self.entries + 1) + 0.5 * self.r

    def _table(self, sizes: Array) -> Floats:
        n, r, K, filled = self.n, self.r, self.outputs, sizes * self.entries
        steps = 11 * K**0.35 * min(self.reach**0.5, 5) * (1.5 if self.quadratic else 1)
        masked = steps * K * (0.3 * n * self.entries + 9 * n + 8 * r) + 0.0 * sizes
        step = filled * (2 + 0.7 * K) + K * (8 * sizes + 5 * self._columns(sizes)) + 500
        return np.stack([masked, steps * step + 45 * filled])
