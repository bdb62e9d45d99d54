"""Which pool rows have labels that can be trusted."""

import numpy as np
from threadpoolctl import threadpool_limits

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.neighbours import sample
from dataworth.data.splits import FOLDS
from dataworth.problem import Problem
from dataworth.selection.base import Search

MAX_JUDGE_ROWS = 4000  # rows of each kind that a judge learns from
MIN_JUDGED_ROWS = 30
SUSPECT_CLASS, SUSPECT_NUMBER = 1.25, 6.0  # times the mean loss of the row's class
PENALTIES = np.geomspace(1e-4, 1, 9)  # relative to the largest axis


def trusted(search: Search, rows: Ints) -> Ints:
    """`rows` without those whose labels look wrong, but at least k of them."""
    problem, ledger = search.problem, search.ledger
    assert problem is not None
    if problem.data.valid is not None:
        order, count = _beside_validation(problem.reduced_features, rows, search.rng)
    elif len(rows) < MIN_JUDGED_ROWS or (ledger.budget.fits or np.inf) < 2 * FOLDS:
        return rows
    else:
        order, count = _by_own_folds(problem, rows)
        ledger.charge(FOLDS, search.game.cost_of(search.n))
    return np.sort(rows[order[: max(count, search.k)]])


def _by_own_folds(problem: Problem, rows: Ints) -> tuple[Ints, int]:
    """With no rows to trust, the learner judges each row from the other folds.

    Losses are taken beside their class's, so that a small class is not suspect as a whole.
    """
    data = problem.data
    predicted, y = problem.out_of_fold_predictions[rows], data.pool.y[rows]
    losses = np.square(predicted - _targets(y, data.n_classes)).sum(1)
    labels = y if data.n_classes else np.zeros(len(rows), np.int64)
    usual = np.bincount(labels, losses)[labels] / np.bincount(labels)[labels]
    excess = losses / np.maximum(usual, 1e-12)
    suspect = excess > SUSPECT_NUMBER
    if data.n_classes:
        suspect = (predicted.argmax(1) != y) & (excess > SUSPECT_CLASS)
    return np.lexsort((excess, suspect)), int((~suspect).sum())


def _beside_validation(data: Dataset, rows: Ints, rng: np.random.Generator) -> tuple[Ints, int]:
    """The best predicted first, and how many of those do as well as the validation rows.

    So a clean pool loses almost nothing, and a dirty one the rows that are plainly wrong. `data`
    has few features: see `data.outline`.
    """
    assert data.valid is not None
    valid, kept = data.valid[sample(np.arange(len(data.valid)), MAX_JUDGE_ROWS, rng)], rows
    for _ in range(2):  # the second judge has not learnt from the rows that the first doubted
        taught = sample(kept, MAX_JUDGE_ROWS, rng)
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
    return order, len(kept)


def _targets(y: Array, classes: int) -> Floats:
    return np.eye(classes)[y] if classes else y[:, None]


class _Judge:
    """The ridge fit that best predicts the first m rows, each left out in turn.

    It learns from those rows alone if the others, the pool's, would make it worse.
    """

    def __init__(self, rows: Rows, m: int, classes: int) -> None:
        self.classes = classes
        Z, Y = rows.X.astype(np.float64), _targets(rows.y, self.classes)
        fits = [self._fit(Z[:count], Y[:count], m) for count in (len(Z), m)]
        self.left_out, self.w, self.b = min(fits, key=lambda fit: fit[0][:m].mean())

    def losses(self, rows: Rows) -> Floats:
        return self._loss(rows.X @ self.w + self.b, _targets(rows.y, self.classes))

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

    def _loss(self, predicted: Floats, Y: Floats) -> Floats:
        return np.square((predicted.clip(0, 1) if self.classes else predicted) - Y).sum(1)
