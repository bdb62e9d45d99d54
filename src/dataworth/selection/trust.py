"""Which pool rows look like the validation rows, judged by least squares in closed form."""

import numpy as np
from threadpoolctl import threadpool_limits

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.neighbours import flat, sample

MOST = 4000  # rows of each kind that a judge learns from
AXES = 160  # principal axes that it sees
PENALTIES = np.geomspace(1e-4, 1, 9)  # relative to the largest axis


def trusted(data: Dataset, rows: Ints, rng: np.random.Generator) -> Ints:
    """`rows` without the worst predicted, dropped until the rest do as well as validation rows.

    So a clean pool loses almost nothing, and a dirty one the rows that are plainly wrong.
    """
    if data.valid is None:
        return rows
    valid, kept = data.valid[sample(np.arange(len(data.valid)), MOST, rng)], rows
    for _ in range(2):  # the second judge has not learnt from the rows that the first doubted
        taught = sample(kept, MOST, rng)
        with threadpool_limits(1, "blas"):  # on busy cores, threaded factorisations stall
            judge = _Judge(joined(valid, data.pool[taught]), len(valid), data.n_classes, rng)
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

    def __init__(self, rows: Rows, m: int, classes: int, rng: np.random.Generator) -> None:
        self.classes, X = classes, flat(rows.X)
        self.centre = X.mean(0)
        self.axes = _axes(X - self.centre, rng)
        Z, Y = self._features(X), self._targets(rows.y)
        fits = [fit for count in (len(Z), m) for fit in self._fits(Z[:count], Y[:count])]
        self.left_out, self.w, self.b = min(fits, key=lambda fit: fit[0][:m].mean())

    def losses(self, rows: Rows) -> Floats:
        return self._loss(self._features(flat(rows.X)) @ self.w + self.b, self._targets(rows.y))

    def _fits(self, Z: Floats, Y: Floats) -> list[tuple[Floats, Floats, Floats]]:
        """Leave-one-out losses, weights and intercepts, for each penalty."""
        z, y = Z.mean(0), Y.mean(0)
        spread, turn = np.linalg.eigh((Z - z).T @ (Z - z))
        T, fits = (Z - z) @ turn, []
        for penalty in PENALTIES * (spread[-1] or 1):
            w = T.T @ (Y - y) / (spread + penalty)[:, None]
            leverage = np.square(T) @ (1 / (spread + penalty)) + 1 / (len(Z) + 1e-6)
            predicted = Y - (Y - y - T @ w) / (1 - leverage)[:, None]
            fits.append((self._loss(predicted, Y), turn @ w, y - z @ turn @ w))
        return fits

    def _features(self, X: Array) -> Floats:
        return ((X - self.centre) @ self.axes).astype(np.float64)

    def _targets(self, y: Array) -> Floats:
        return (y[:, None] == np.arange(self.classes)) * 1.0 if self.classes else y[:, None]

    def _loss(self, predicted: Floats, Y: Floats) -> Floats:
        return np.square((predicted.clip(0, 1) if self.classes else predicted) - Y).sum(1)


def _axes(X: Array, rng: np.random.Generator) -> Array:
    """Narrow data is put on one scale. Wide data keeps about its principal axes."""
    if X.shape[1] <= AXES:
        varies = X.std(0) > 0
        floor = np.median(X.std(0)[varies]) if varies.any() else 1
        return np.diag(1 / np.maximum(X.std(0), floor))
    return np.linalg.qr(X.T @ (X @ (X.T @ rng.normal(size=(len(X), AXES)).astype(X.dtype))))[0]


def joined(first: Rows, second: Rows) -> Rows:
    return Rows(np.concatenate([first.X, second.X]), np.concatenate([first.y, second.y]))
