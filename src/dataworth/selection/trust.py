"""Which pool rows look like the validation rows, judged by least squares in closed form."""

import numpy as np
from threadpoolctl import threadpool_limits

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.neighbours import sample

MOST = 4000  # rows of each kind that a judge learns from
PENALTIES = np.geomspace(1e-4, 1, 9)  # relative to the largest axis


def trusted(data: Dataset, rows: Ints, rng: np.random.Generator) -> Ints:
    """`rows` without the worst predicted, dropped until the rest do as well as validation rows.

    So a clean pool loses almost nothing, and a dirty one the rows that are plainly wrong. `data`
    has few features: see `data.outline`.
    """
    if data.valid is None:
        return rows
    valid, kept = data.valid[sample(np.arange(len(data.valid)), MOST, rng)], rows
    for _ in range(2):  # the second judge has not learnt from the rows that the first doubted
        taught = sample(kept, MOST, rng)
        with threadpool_limits(1, "blas"):  # on busy cores, threaded factorisations stall
            judge = _Judge(valid.joined(data.pool[taught]), len(valid), data.n_classes)
        blocks = np.array_split(rows, 1 + len(rows) // 50_000)
        losses = np.concatenate([judge.losses(data.pool[block]) for block in blocks])
        left_out = judge.left_out[len(valid) :]
        losses[rows.searchsorted(taught[: len(left_out)])] = left_out
        order = np.argsort(losses, kind="stable")
        means = losses[order].cumsum() / np.arange(1, len(rows) + 1)
        kept = np.sort(rows[order[means <= judge.left_out[: len(valid)].mean() + 1e-12]])
        if len(kept) >= 0.99 * len(rows):
            break
    return kept


class _Judge:
    """The ridge fit that best predicts the first m rows, each left out in turn.

    It learns from those rows alone if the others, the pool's, would make it worse.
    """

    def __init__(self, rows: Rows, m: int, classes: int) -> None:
        self.classes = classes
        Z, Y = rows.X.astype(np.float64), self._targets(rows.y)
        fits = [self._fit(Z[:count], Y[:count], m) for count in (len(Z), m)]
        self.left_out, self.w, self.b = min(fits, key=lambda fit: fit[0][:m].mean())

    def losses(self, rows: Rows) -> Floats:
        return self._loss(rows.X @ self.w + self.b, self._targets(rows.y))

    def _fit(self, Z: Floats, Y: Floats, m: int) -> tuple[Floats, Floats, Floats]:
        """Leave-one-out losses, weights and intercepts, at the best penalty for m rows."""
        z, y = Z.mean(0), Y.mean(0)
        Z = Z - z
        spread, turn = np.linalg.eigh(Z.T @ Z)
        T = Z @ turn
        moments, squares = T.T @ (Y - y), np.square(T)

        def left_out(inverse: Floats, count: int) -> Floats:
            leverage = squares[:count] @ inverse + 1 / (len(Z) + 1e-6)
            misses = Y[:count] - y - T[:count] @ (moments * inverse[:, None])
            return self._loss(Y[:count] - misses / (1 - leverage)[:, None], Y[:count])

        inverses = 1 / (spread + PENALTIES[:, None] * (spread[-1] or 1))
        best = min(inverses, key=lambda inverse: left_out(inverse, m).mean())
        w = turn @ (moments * best[:, None])
        return left_out(best, len(Z)), w, y - z @ w

    def _targets(self, y: Array) -> Floats:
        return (y[:, None] == np.arange(self.classes)) * 1.0 if self.classes else y[:, None]

    def _loss(self, predicted: Floats, Y: Floats) -> Floats:
        return np.square((predicted.clip(0, 1) if self.classes else predicted) - Y).sum(1)
