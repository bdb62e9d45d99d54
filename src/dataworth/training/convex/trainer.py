"""Thousands of logistic or ridge fits at once."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import Rows
from dataworth.errors import FitError
from dataworth.games import Subsets
from dataworth.learners.linear import Logistic, Ridge
from dataworth.training.contract import Predictor, SubsetTrainer, chunk_by_size
from dataworth.training.convex.conjugate import conjugate_gradients
from dataworth.training.convex.costs import Costs, Way
from dataworth.training.convex.forms import weighted_sum
from dataworth.training.convex.newton import newton
from dataworth.training.convex.pool import Pool

CACHE = 2**20  # float32 cells in a chunk, so that a CPU iterates within its cache
OVERHEAD = 2**19  # cells that take as long as the Python around one iteration
GPU_SCALE = 256  # how much larger both are on a GPU
NEWTON_LIMIT = 6000  # coefficients, past which a Hessian is not formed


class ConvexTrainer(SubsetTrainer):
    """Solves each subset the cheapest way for its size, and hard cases by Newton's method."""

    def __init__(
        self, learner: Logistic | Ridge, pool: Rows, classes: int, device: torch.device
    ) -> None:
        super().__init__(pool, classes, device)
        self.prepared = Pool(pool, classes, learner.weight, device)
        self.costs = Costs(len(pool), self.prepared.r, self.width, not classes, self.prepared.stiff)
        self.room = 1 if device.type == "cpu" else GPU_SCALE

    def cost(self, sizes: Array, scored: int) -> Floats:
        return self.costs.seconds(sizes, scored)

    def chunks(self, sizes: Ints) -> list[Ints]:
        ways = self.costs.ways(sizes)
        return [
            places[chunk]
            for way in Way
            if len(places := np.flatnonzero(ways == way))
            for chunk in self._chunks(way, sizes[places])
        ]

    def _chunks(self, way: Way, sizes: Ints) -> list[Ints]:
        cells = partial(self.costs.cells, way)
        capacity = CACHE * self.room
        if way == Way.KERNEL:  # many small operations: the Python around them outweighs the cache
            capacity *= 8
        if way == Way.MASKED:  # a matrix product needs this many models to reach its speed
            capacity = max(2 * capacity, min(64 / self.width * cells(sizes)[0], 16 * capacity))
        return chunk_by_size(sizes, cells, capacity, OVERHEAD * self.room)

    def coefficients(self, subsets: Subsets) -> tuple[Floats, Floats]:
        """Weights (B, K, d) and intercepts (B, K) on the raw features."""
        pool = self.prepared
        theta = pool.X.new_empty(len(subsets), self.width, pool.r, dtype=torch.float64)
        for chunk in self.chunks(subsets.sizes):
            theta[chunk] = self._primal(*self._fit(subsets.take(chunk))).double()
        w, b = pool.basis.raw(theta * pool.unit)
        return w.cpu().numpy(), b.cpu().numpy() + pool.shift

    def predictor(self, X: Array) -> Predictor:
        pool = self.prepared
        raw = torch.tensor(X.reshape(len(X), -1), dtype=torch.float64, device=self.device)
        features = pool.basis(raw).to(pool.dtype).T.contiguous()  # (r, m)
        cross = cache(lambda: pool.split[0] @ features[: pool.split[0].shape[1]])  # (n, m)
        tile = max(64 // self.width, CACHE * self.room // 4 // (self.width * len(X)), 1)

        def predict(subsets: Subsets) -> Iterator[Tensor]:
            theta, rows = self._fit(subsets)
            # A few rows' products with the scored rows add up faster than r coefficients do.
            if rows is not None and (rows.shape[1] > 0.4 * pool.r or pool.n * len(X) > 2**24):
                theta, rows = self._primal(theta, rows), None
            for start in range(0, len(theta), tile):
                part = theta[start : start + tile]
                if rows is None:
                    outputs = part @ features
                else:
                    s, q = rows.shape[1], part.shape[2] - rows.shape[1]
                    outputs = weighted_sum(cross(), rows[start : start + tile], part[..., :s])
                    outputs.flatten(0, 1).addmm_(part[..., s:].flatten(0, 1), features[-q:])
                yield outputs if self.classes else outputs.double().mul_(pool.unit).add_(pool.shift)

        return predict

    def _fit(self, subsets: Subsets) -> tuple[Tensor, Tensor | None]:
        """Parameters of one chunk, and the rows that they weigh if they are in kernel form."""
        pool, way = self.prepared, self.costs.ways(subsets.sizes[:1])[0]
        if way == Way.NEWTON:
            return self._newton(subsets), None
        form, rows = (
            pool.kernel(subsets)
            if way == Way.KERNEL
            else (pool.masked(subsets) if way == Way.MASKED else pool.gathered(subsets), None)
        )
        tolerance = pool.tolerance(subsets)
        theta, converged = conjugate_gradients(form, pool.loss, tolerance, 80, bounded=False)
        if not converged.all() and self.classes:
            again = (~converged).nonzero()[:, 0]
            theta[again], converged[again] = conjugate_gradients(
                form.take(again), pool.loss, tolerance[again], 400, bounded=True
            )
        if converged.all():
            return theta, rows
        theta, hard = self._primal(theta, rows), (~converged).nonzero()[:, 0].cpu().numpy()
        for chunk in self._chunks(Way.NEWTON, subsets.sizes[hard]):
            theta[hard[chunk]] = self._newton(subsets.take(hard[chunk]))
        return theta, None

    def _newton(self, subsets: Subsets) -> Tensor:
        pool, size = self.prepared, subsets.sizes.max()
        if self.width * min(size, pool.r) <= NEWTON_LIMIT:
            theta, converged = newton(pool.gathered(subsets, torch.float64), pool.loss)
            if converged.all():
                return theta.to(pool.dtype)
        raise FitError(
            f"The linear model did not converge on a subset of up to {size} rows: standardise "
            "the features, or regularise more (a smaller learner.C, a larger learner.alpha)."
        )

    def _primal(self, theta: Tensor, rows: Tensor | None) -> Tensor:
        if rows is None:
            return theta
        alpha, b = theta[..., : rows.shape[1]], theta[..., rows.shape[1] :]
        return torch.cat([weighted_sum(self.prepared.split[0], rows, alpha), b], 2)
