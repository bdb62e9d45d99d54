"""Linear fits on sparse features, in time that follows the entries that are not zero.

A rotation would fill the matrix, so features stay as they are and the Hessian's diagonal is the
preconditioner. These fits run on the CPU.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from torch import Tensor

from dataworth.arrays import Matrix
from dataworth.data.matrices import flat
from dataworth.games import Subsets
from dataworth.training.convex.costs import Costs, SparseCosts, Way
from dataworth.training.convex.forms import Primal
from dataworth.training.convex.models import Fitted, Local, Models
from dataworth.training.convex.newton import newton
from dataworth.training.convex.operators import Blocks, Shared
from dataworth.training.convex.pool import Objective, Pool
from dataworth.training.convex.trainer import ConvexTrainer

DENSE_CELLS = 2**27  # of one subset, past which Newton's method is not tried


@dataclass(frozen=True)
class OwnColumns(Primal):
    """`X` holds each model's rows on its own columns."""

    columns: Tensor  # (B, 1, q)

    @property
    def shrink_at(self) -> float:
        return 0.4


class SparsePool(Pool):
    def _own(self, X: Matrix, objective: Objective) -> Shared:
        self.rows = self._completed(X)
        return Shared(self.rows).mT

    def scored(self, X: Matrix) -> Shared:
        return Shared(self._completed(flat(X)))

    def plain(self, rows: Shared) -> csr_array:
        return rows.transposed.astype(np.float64)

    def _completed(self, X: Matrix) -> csr_array:
        intercept = csr_array(np.full((X.shape[0], 1), self.intercept))
        kind = np.float64 if self.dtype == torch.float64 else np.float32
        return hstack([csr_array(X), intercept], "csr", kind)

    def tolerance(self, subsets: Subsets, kernel: bool = False) -> Tensor:
        """Where large features nearly cancel, a diagonal understates the error."""
        return super().tolerance(subsets, kernel) / self.reach**0.5

    def gathered(self, subsets: Subsets, dtype: torch.dtype | None = None) -> OwnColumns:
        rows, real = self.padded(subsets)
        X, columns = Blocks.of(self.rows, rows.numpy(), real.numpy() > 0)
        W, WY, held = self.targets(rows, real.to(dtype or self.dtype))
        q, curvature = columns.shape[1], 0.1 / len(self.Y) if self.classes else 1.0
        penalty = None if self.penalty is None else self.penalty[-q:].to(W)
        scale = 1 / (1 + (W * curvature) @ X.square())
        start = W.new_zeros(*WY.shape[:2], q)
        own = torch.from_numpy(columns)[:, None]
        return OwnColumns(W, WY, held, start, X, penalty, scale, None, own)


class SparseTrainer(ConvexTrainer):
    kind = SparsePool

    @cached_property
    def costs(self) -> Costs:
        X, own = self.pool.X, self.objective
        entries = 1 + (np.count_nonzero(X) if isinstance(X, np.ndarray) else X.nnz) / X.shape[0]
        columns = flat(X).shape[1] + 1
        return SparseCosts(X.shape[0], columns, self.width, not self.classes, own.stiff, entries)

    def _attempt(self, subsets: Subsets, way: Way) -> tuple[Fitted, Tensor]:
        pool = self.prepared
        form = pool.masked(subsets) if way == Way.MASKED else pool.gathered(subsets)
        theta, converged = self._solve(form, pool.tolerance(subsets))
        models = Local(theta, form.columns) if isinstance(form, OwnColumns) else Models(theta)
        return models, converged

    def _by_newton(self, subsets: Subsets) -> tuple[Tensor, Tensor] | None:
        form = self.prepared.gathered(subsets, torch.float64)
        assert isinstance(form, OwnColumns)
        if np.prod(form.X.shape[1:]) > DENSE_CELLS:
            return None
        theta, converged = newton(replace(form, X=form.X.to_dense().double()), self.prepared.loss)
        return Local(theta, form.columns).coefficients(self.prepared.X), converged
