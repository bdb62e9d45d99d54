"""`method=mislabel`. A row's value is the log-odds that its label is right."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Array, Ints, Matrix
from dataworth.budget import Ledger
from dataworth.data.matrices import as_array, flat, is_sparse, is_thin
from dataworth.data.splits import distinct_rows
from dataworth.errors import InputError
from dataworth.problem import Problem
from dataworth.valuation.base import DataScorer, Meaning
from dataworth.valuation.estimate import Estimate, Estimates

MIN_ROWS = 10
MAX_CELLS = 50_000_000  # rows times classes
WEIGHTS, MIN_COLUMNS = 200_000, 2000  # of sparse columns, only the commonest are learnt from


@dataclass(frozen=True)
class Mislabel(DataScorer):
    """It uses no learner and needs no validation rows. Any that are given are learnt from too."""

    name = "mislabel"
    max_players = 1_000_000
    scale = "label odds"
    additive = needs_validation = False
    approximate = True

    def requirement(self, problem: Problem) -> str | None:
        return None if problem.data.n_classes else "classes (knn_shapley finds wrong numbers)"

    def meaning(self, problem: Problem) -> Meaning:
        return Meaning("forests and kernel models", "label likelihood", self.scale)

    def estimates(self, problem: Problem, ledger: Ledger, rng: np.random.Generator) -> Estimates:
        from dataworth.valuation.on_data.mislabel import stack
        from dataworth.valuation.on_data.mislabel.smooth import EXACT

        data, n = problem.data, len(problem.data.pool)
        known = data.pool.joined(data.valid) if data.valid else data.pool
        X, y = flat(known.X), known.y
        if len(y) < MIN_ROWS or len(y) * data.n_classes > MAX_CELLS:
            raise InputError(
                f"method=mislabel takes {MIN_ROWS} to {MAX_CELLS // data.n_classes:,} rows of "
                f"{data.n_classes} classes, not {len(y):,}: use knn_shapley."
            )
        kept, place = _without_copies(X, y)
        X, y, place = _varying(X[kept], data.n_classes), y[kept], place[:n]
        ledger.commit(np.inf, 2 + 3 * (7 if len(y) <= EXACT else 2))  # one for each base model
        chances = []
        for predicted in _out_of_fold_probabilities(X, y, rng):
            chances.append(predicted.astype(np.float32))
            ledger.charge(0, 1.0)
            yield None
        own = np.unique(place)
        rate = stack.noise_rate(np.mean(chances, axis=0)[own], y[own])
        # A forest's near-zero share rules a class out, which only its logarithm shows.
        logits = stack.stacked(
            chances + [np.log(votes + 0.05) for votes in chances[:2]], y, rate, rng
        )
        values, other = stack.odds_right(logits[place], y[place], rate)
        wrong = np.exp(-np.logaddexp(0, values))
        count = stack.rows_to_review(wrong)
        review = np.argsort(np.argsort(values, kind="stable")) < count
        likely = np.asarray(data.classes)[np.where(review | (values < 0), other, y[place])]
        yield Estimate(
            values,
            np.zeros(n),
            complete=True,
            note="A value is the log-odds that the label is right.",
            columns={"p_wrong": wrong, "suggested_label": likely, "review": review},
            facts={"review": count, "expected_wrong": float(wrong.sum())},
        )


def _out_of_fold_probabilities(X: Matrix, y: Ints, rng: np.random.Generator) -> Iterator[Array]:
    """(n, classes) predictions of each row by models that did not see it. Forests come first."""
    from threadpoolctl import threadpool_limits

    from dataworth.training.threads import side_by_side
    from dataworth.valuation.on_data.mislabel import smooth, trees

    yield trees.forest(X, y, rng, 20, extra=True, leaf=2)[0]
    yield trees.forest(X, y, rng, 20, extra=False, leaf=4)[0]
    # Shallow trees spend few splits on wrong labels, so they rate the features better.
    importance = trees.forest(X, y, rng, 6, extra=True, leaf=max(1, min(len(y) // 60, 50)))[1]

    def smoothly(task: tuple[Matrix, np.random.Generator]) -> list[Array]:
        view, own = task
        return [smooth.logistic(view, y, own), *smooth.kernel_ridges(view, y, own)]

    # A view for each core beats threads in each product, where NumPy's and SciPy's would contend.
    tasks = list(zip(smooth.views(X, importance), rng.spawn(3), strict=True))
    with threadpool_limits(1, "blas"):
        for predicted in side_by_side(smoothly, tasks):
            yield from predicted


def _without_copies(X: Matrix, y: Ints) -> tuple[Ints, Ints]:
    """The rows to learn from, and each row's place among them.

    Copies of a wrong label would vouch for each other, so one stands for all. But where rows with
    equal features often disagree, they are separate observations, and their numbers are evidence.
    """
    first, kind = distinct_rows(X)
    _, kept, place = np.unique(kind * (y.max() + 1) + y, return_index=True, return_inverse=True)
    repeated = np.count_nonzero(np.bincount(kind) > 1)
    if len(first) < 50 or len(kept) - len(first) > 0.05 * repeated:
        return np.arange(len(y)), np.arange(len(y))
    return kept, place


def _varying(X: Matrix, classes: int) -> Matrix:
    """The features that vary, over a range of 1: trees take differences below 1e-7 for none."""
    from scipy.sparse import csr_array

    low = as_array(X.min(0))
    extent = as_array(X.max(0)) - low
    if not (used := extent > 0).any():
        raise InputError("Every row has the same features: give columns that vary.")
    if is_sparse(X) or is_thin(X):
        X = csr_array(X)
        rarest = np.argsort(np.bincount(X.indices, minlength=len(used)) * used, kind="stable")
        used[rarest[: -max(WEIGHTS // classes, MIN_COLUMNS)]] = False
        return csr_array(X[:, used] / extent[used], dtype=np.float32)
    X = X.compress(used, axis=1)
    X -= low[used]
    X /= extent[used]
    return X.astype(np.float32, copy=False)
