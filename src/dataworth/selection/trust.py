"""Which pool rows have labels that can be trusted."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from dataworth.arrays import Array, Floats, Ints
from dataworth.budget import Budget, Cost, Ledger
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.neighbours import sample
from dataworth.data.splits import FOLDS
from dataworth.problem import Problem
from dataworth.selection.base import Search
from dataworth.selection.signals import difficulty, difficulty_cost, fit_cost, kept
from dataworth.valuation.base import Subject
from dataworth.valuation.on_data.mislabel.own_model import adds_evidence
from dataworth.valuation.on_data.mislabel.scorer import MAX_CELLS, Mislabel

MAX_JUDGE_ROWS = 4000  # rows of each kind that a judge learns from
MIN_JUDGED_ROWS = 30
SUSPECT_CLASS, SUSPECT_NUMBER = 2.0, 6.0  # times the mean loss of the row's class
DOUBT = 1.3  # rows dropped for each label that is expected to be wrong
MISLABEL_ROW_WORK = 6e-4  # modelled seconds of `mislabel`'s own models for each row
PENALTIES = np.geomspace(1e-4, 1, 9)  # relative to the largest axis

# Gives positions in its rows, the most trusted first, and how many of those are trusted.
Judge = Callable[[Problem, Ledger, Ints], tuple[Ints, int]]


def trusted(search: Search, rows: Ints) -> Ints:
    """`rows` without those whose labels look wrong, but at least k of them.

    Where most rows are kept, it matters just which go. That is worth a slower and better judge.
    """
    problem = search.problem
    assert problem is not None
    if judge := _slow_judge(search):
        order, count = judge[0](problem, search.ledger, rows)
    elif problem.data.valid is not None:
        order, count = _beside_validation(problem.reduced_features, rows, search.rng)
    else:
        return rows
    return np.sort(rows[order[: max(count, search.k)]])


def trust_cost(search: Search) -> Cost:
    return judge[1] if (judge := _slow_judge(search)) else Cost(0, 0)


def keeps_most(search: Search) -> bool:
    return search.k > search.n / 2


def _slow_judge(search: Search) -> tuple[Judge, Cost] | None:
    """The best that the search needs and can afford, with its cost."""
    problem = search.problem
    assert problem is not None
    quick_will_do = problem.data.valid is not None and not keeps_most(search)
    if quick_will_do or len(problem.copies.distinct) < MIN_JUDGED_ROWS:
        return None
    data, judges = problem.data, list[tuple[Judge, Cost]]()
    cells = (len(data.pool) + len(data.valid or ())) * max(data.n_classes, 1)
    if keeps_most(search) and cells <= MAX_CELLS and not Mislabel().objection(Subject(problem)):
        judges.append((_by_mislabel, _mislabel_cost(problem)))
    if data.valid is None:
        judges.append((_by_difficulty, difficulty_cost(problem)))
    most = search.allowance
    return next((j for j in judges if 2 * j[1].fits <= most.fits and j[1].work <= most.work), None)


def _by_mislabel(problem: Problem, ledger: Ledger, rows: Ints) -> tuple[Ints, int]:
    def compute() -> Floats:
        rng = np.random.default_rng(problem.config.seed)
        # Its own linear model can be much weaker than the user's, whom it would not ask.
        own = None if adds_evidence(problem) else problem.out_of_fold_predictions
        *_, estimate = Mislabel(own).estimates(problem, Ledger(Budget()), rng)
        assert estimate is not None
        cost = _mislabel_cost(problem)
        ledger.charge(int(cost.fits), cost.work)
        return estimate.columns["p_wrong"]

    p_wrong = kept(problem, ("p_wrong", problem.data.valid), compute)[rows]
    return np.argsort(p_wrong, kind="stable"), len(rows) - round(DOUBT * p_wrong.sum())


def _mislabel_cost(problem: Problem) -> Cost:
    n = len(problem.data.pool) + len(problem.data.valid or ())
    own = fit_cost(problem, [n - n // FOLDS] * FOLDS, n // FOLDS)
    return Cost(own.fits, own.work + MISLABEL_ROW_WORK * n)


def _by_difficulty(problem: Problem, ledger: Ledger, rows: Ints) -> tuple[Ints, int]:
    """Losses are taken beside their class's, so that a small class is not suspect as a whole."""
    data, losses = problem.data, difficulty(problem, ledger)[rows]
    labels = data.pool.y[rows] if data.n_classes else np.zeros(len(rows), np.int64)
    usual = np.bincount(labels, losses)[labels] / np.bincount(labels)[labels]
    excess = losses / np.maximum(usual, 1e-12)
    suspect = excess > SUSPECT_NUMBER
    if data.n_classes:
        suspect = (losses > np.log(2)) & (excess > SUSPECT_CLASS)
    return np.lexsort((excess, suspect)), int((~suspect).sum())


def _beside_validation(data: Dataset, rows: Ints, rng: np.random.Generator) -> tuple[Ints, int]:
    """The best predicted first, and how many of those do as well as the validation rows.

    So a clean pool loses almost nothing, and a dirty one the rows that are plainly wrong. `data`
    has few features: see `data.outline`.
    """
    assert data.valid is not None
    valid, sound = data.valid[sample(np.arange(len(data.valid)), MAX_JUDGE_ROWS, rng)], rows
    for _ in range(2):  # the second judge has not learnt from the rows that the first doubted
        taught = sample(sound, MAX_JUDGE_ROWS, rng)
        with threadpool_limits(1, "blas"):  # on busy cores, threaded factorisations stall
            judge = _Ridge(valid.joined(data.pool[taught]), len(valid), data.n_classes)
        blocks = np.array_split(rows, 1 + len(rows) // 50_000)
        losses = np.concatenate([judge.losses(data.pool[block]) for block in blocks])
        left_out = judge.left_out[len(valid) :]
        losses[rows.searchsorted(taught[: len(left_out)])] = left_out
        order = np.argsort(losses, kind="stable")
        means = losses[order].cumsum() / np.arange(1, len(rows) + 1)
        sound = np.sort(rows[order[means <= judge.left_out[: len(valid)].mean() + 1e-12]])
        if len(sound) >= 0.99 * len(rows):
            break
    return order, len(sound)


def _targets(y: Array, classes: int) -> Floats:
    return np.eye(classes)[y] if classes else y[:, None]


class _Ridge:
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
