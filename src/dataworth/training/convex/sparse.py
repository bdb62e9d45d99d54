"""Linear fits on sparse features, in time that follows the entries that are not zero.

A rotation would fill the matrix, so features stay as they are. The preconditioner is the Hessian
among the few heaviest columns, and its diagonal for the rest. These fits run on the CPU.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack
from torch import Tensor

from dataworth.arrays import Matrix
from dataworth.data.matrices import filled, flat, width
from dataworth.games import Subsets
from dataworth.training.convex.basis import SAMPLE_ROWS, weighted_axes
from dataworth.training.convex.costs import Costs, SolverKind, SparseCosts
from dataworth.training.convex.forms import Primal
from dataworth.training.convex.models import Fitted, Local, Models
from dataworth.training.convex.newton import newton
from dataworth.training.convex.operators import Blocks, Shared
from dataworth.training.convex.pool import Objective, Pool
from dataworth.training.convex.trainer import ConvexTrainer

MAX_NEWTON_CELLS = 2**27  # of one subset, past which Newton's method is not tried
HEAVY_COLUMNS = 24  # columns, such as the commonest words, dense numbers and the intercept


@dataclass(frozen=True)
class OwnColumns(Primal):
    """`X` holds each model's rows on its own columns."""

    columns: Tensor  # (B, 1, q)

    @property
    def shrink_at(self) -> float:
        return 0.4


class SparsePool(Pool):
    def _features(self, X: Matrix, objective: Objective) -> Shared:
        X = csr_array(X)
        self.order = np.argsort(X.power(2).sum(0), kind="stable")  # the heaviest come last
        rows = self._completed(X)
        self.typical = 0.1 / len(self.Y) if self.classes else 1.0  # curvature of a row's loss
        self.heavy = min(HEAVY_COLUMNS, rows.shape[1])
        # A further row of stored zeros, by which a subset gets every heavy column.
        last = np.arange(rows.shape[1] - self.heavy, rows.shape[1], dtype=rows.indices.dtype)
        zeros = csr_array((0 * last, last, [0, self.heavy]), (1, rows.shape[1]), rows.dtype)
        self.rows = vstack([rows, zeros], "csr")
        entry = float(np.median(np.square(rows.data[:: 1 + rows.nnz // 10_000])))
        self.bulk = 3 * self.strength * self.typical * entry * rows.nnz / self.n
        return Shared(rows).mT

    def scored(self, X: Matrix) -> Shared:
        return Shared(self._completed(flat(X)))

    def plain(self, rows: Shared, columns: int, dtype: torch.dtype) -> csr_array:
        kind = np.float64 if dtype == torch.float64 else np.float32
        return rows.transposed[:, :columns].astype(kind)

    def _completed(self, X: Matrix) -> csr_array:
        intercept = csr_array(np.full((X.shape[0], 1), self.intercept))
        kind = np.float64 if self.dtype == torch.float64 else np.float32
        return hstack([csr_array(X)[:, self.order], intercept], "csr", kind)

    def tolerance(self, subsets: Subsets, kernel: bool = False) -> Tensor:
        """Where large features nearly cancel, a diagonal understates the error."""
        power = 0.5 if self.dtype == torch.float32 else 1
        return super().tolerance(subsets, kernel) / self.reach**power

    def _measure(self, D: Tensor) -> None:
        super()._measure(D)
        q, stride = self.heavy, 1 + self.n // SAMPLE_ROWS
        heavy = torch.from_numpy(self.rows[: self.n : stride][:, -q:].toarray())
        self.spread[:, -q:], axes = weighted_axes(heavy, D[:, ::stride] * stride)
        self.rotation = axes.to(self.dtype)[None]

    def _scale(self, share: Tensor, diagonal: Tensor | None = None) -> Tensor:
        """`diagonal` is a subset's own. No axis counts as flatter than a few rows make one.

        Most are then scaled alike, so steps stay near the span of the rows, where the solution is.
        """
        if diagonal is None:
            diagonal = self.weight * share * self.spread
        else:
            diagonal = diagonal.repeat(1, len(self.Y), 1)
            diagonal[..., -self.heavy :] = self.weight * share * self.spread[:, -self.heavy :]
        return 1 / (1 + diagonal.clamp_(min=self.bulk))

    def gathered(self, subsets: Subsets, dtype: torch.dtype | None = None) -> OwnColumns:
        rows, real = subsets.padded(subsets.sizes.max() + 1)
        weights = torch.from_numpy(real).to(dtype or self.dtype)
        W, WY, has_class = self.targets(torch.from_numpy(rows), weights)
        rows[:, -1], real[:, -1] = self.n, True
        X, columns = Blocks.of(self.rows, rows, real)
        q = columns.shape[1]
        penalty = None if self.penalty is None else self.penalty[-q:].to(W)
        diagonal = (W * self.typical).to(self.dtype) @ X.square()
        scale = self._scale(self._column(subsets.sizes / self.n), diagonal)
        start, model_columns = W.new_zeros(*WY.shape[:2], q), torch.from_numpy(columns)[:, None]
        return OwnColumns(W, WY, has_class, start, X, penalty, scale, self.rotation, model_columns)


class SparseTrainer(ConvexTrainer):
    kind = SparsePool
    stiff_from = 30.0  # as large features are not rotated apart
    patience = 20  # a step is cheap here, and Newton's method is not

    @cached_property
    def costs(self) -> Costs:
        X, objective = self.pool.X, self.objective
        entries = 1 + filled(X) / X.shape[0]
        n, r = X.shape[0], width(X) + 1
        return SparseCosts(
            n, r, self.width, not self.classes, objective.stiff, entries, objective.reach
        )

    def _attempt(self, subsets: Subsets, solver: SolverKind) -> tuple[Fitted, Tensor]:
        pool = self.prepared
        form = pool.masked(subsets) if solver == SolverKind.MASKED else pool.gathered(subsets)
        theta, converged = self._solve(form, pool.tolerance(subsets))
        models = Local(theta, form.columns) if isinstance(form, OwnColumns) else Models(theta)
        return models, converged

    def _by_newton(self, subsets: Subsets) -> tuple[Tensor, Tensor] | None:
        form = self.prepared.gathered(subsets, torch.float64)
        assert isinstance(form, OwnColumns)
        if np.prod(form.X.shape[1:]) > MAX_NEWTON_CELLS:
            return None
        theta, converged = newton(replace(form, X=form.X.to_dense().double()), self.prepared.loss)
        return Local(theta, form.columns).coefficients(self.prepared.X), converged
