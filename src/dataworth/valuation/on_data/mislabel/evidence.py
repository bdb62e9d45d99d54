"""The base models' predictions of each row, made without the row and its group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from dataworth.arrays import Array, Ints, Matrix
from dataworth.data.neighbours import sample
from dataworth.training.threads import side_by_side
from dataworth.valuation.on_data.mislabel import smooth, trees

MAX_CLEAN_ROWS = 1000  # that the models of clean rows learn from
EMPHASIS = 3.0


@dataclass(frozen=True)
class Prediction:
    values: Array  # (n, K)
    floor: float = 0.0  # if above 0, the logarithm of the values plus this is evidence too
    emphasis: float = 1.0  # a model that stands alone counts for several of those that are alike
    from_clean_rows: bool = False


def of_own_model(given: Array, others: Sequence[Prediction]) -> Prediction:
    """The user's predictions. Where they end with the pool, the base models' mean goes on."""
    mean = np.mean([p.values[len(given) :] for p in others if not p.from_clean_rows], 0)
    values = np.concatenate([given, mean if given.shape[1] == 1 else mean.clip(0, 1)])
    return Prediction(values.astype(np.float32), floor=0.01, emphasis=EMPHASIS)


def count_of(rows: int, numeric: bool, clean: bool) -> int:
    """How many predictions `base_predictions` yields."""
    per_view = (8 if numeric else 7) if rows <= smooth.EXACT else 2
    return 2 + 3 * per_view + 3 * clean


def base_predictions(
    X: Matrix, Y: Array, group: Ints, clean: Ints, rng: np.random.Generator
) -> Iterator[Prediction]:
    """Y is (n, classes) shares or (n, 1) numbers. The rows `clean` get models of their own too."""
    numeric, total = Y.shape[1] == 1, np.zeros_like(Y)
    for extra, leaf in ((True, 2), (False, 4)):
        votes = trees.forest(X, Y, group, rng, 20, extra, leaf)[0].astype(np.float32)
        yield Prediction(votes, floor=0.05)
    # Shallow trees spend few splits on wrong labels, so they rate the features better.
    importance = trees.forest(X, Y, group, rng, 6, True, max(1, min(len(Y) // 60, 50)))[1]

    def smoothly(task: tuple[Matrix, np.random.Generator]) -> list[Prediction]:
        view, own = task
        linear = [] if numeric else [Prediction(smooth.logistic(view, Y, group, own))]
        return linear + list(map(Prediction, smooth.kernel_ridges(view, Y, group, own)))

    # A view for each core beats threads in each product, where NumPy's and SciPy's would contend.
    views, count = list(smooth.views(X, importance)), 0
    with threadpool_limits(1, "blas"):
        for predictions in side_by_side(smoothly, list(zip(views, rng.spawn(3), strict=True))):
            for prediction in predictions:
                total, count = total + prediction.values, count + 1
                yield prediction
    if len(clean):
        clean, mean = sample(clean, MAX_CLEAN_ROWS, rng), total / count
        # The labels alone, what the other models miss of them, and how those mix up the classes.
        for view, base in ((views[0], 0 * mean), (views[1], mean), (smooth.unit(mean), 0 * mean)):
            learnt = smooth.from_clean_rows(view, (Y - base)[clean], clean, group[clean])
            yield Prediction(base + learnt, emphasis=EMPHASIS, from_clean_rows=True)
