"""The base models' predictions of each row, made without the row and its group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.data.neighbours import sample
from dataworth.training.threads import side_by_side
from dataworth.valuation.on_data.mislabel import smooth, trees
from dataworth.valuation.on_data.mislabel.copies import folds_of

MAX_CLEAN_ROWS = 1000  # that the models of clean rows learn from
EMPHASIS = 3.0
WIDE = 0.25  # columns for each row
STEPS = 4  # that `base_predictions` yields, at most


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


def base_predictions(
    X: Matrix, Y: Array, group: Ints, clean: Ints, rng: np.random.Generator
) -> Iterator[list[Prediction]]:
    """Y is (n, classes) shares or (n, 1) numbers. The rows `clean` get models of their own too."""
    numeric = Y.shape[1] == 1
    for extra, leaf in ((True, 2), (False, 4)):
        votes = trees.forest(X, Y, group, rng, 20, extra, leaf)[0].astype(np.float32)
        yield [Prediction(votes, floor=0.05)]
    # Among many columns, some fit any labels by chance, and to stress those lets a row vouch for
    # itself. So each half of the rows is then predicted in a view that the other half weighted.
    wide = X.shape[1] > WIDE * len(Y)
    second = folds_of(group, Y, 2, rng) == 1
    if wide:
        importances = [_importance(X[half], Y[half], rng) for half in (second, ~second)]
    else:
        importances = [_importance(X, Y, rng)] * 2

    def smoothly(task: tuple[Matrix, np.random.Generator]) -> list[Array]:
        view, own = task
        linear = [] if numeric else [smooth.logistic(view, Y, group, own)]
        return [*linear, *smooth.kernel_ridges(view, Y, group, own)]

    # A view for each core beats threads in each product, where NumPy's and SciPy's would contend.
    views = list(smooth.views(X, *importances))
    with threadpool_limits(1, "blas"):
        plain, scored, ranked = side_by_side(smoothly, list(zip(views, rng.spawn(3), strict=True)))
    if wide:
        pairs = zip(ranked, scored, strict=True)
        scored, ranked = [np.where(second[:, None], *pair) for pair in pairs], []
    yield list(map(Prediction, plain + scored + ranked))
    if len(clean):
        clean, mean = sample(clean, MAX_CLEAN_ROWS, rng), np.mean(plain + scored + ranked, 0)
        # Of the labels alone, of what the other models miss, and of how those mix up the classes.
        # The last learns where those are to be believed, and where turned round.
        weighted, leans = views[0 if wide else 1], 2 * (mean - 1 / Y.shape[1])
        tasks = [(views[0], 0 * mean, False, None), (views[0], 0 * mean, True, None)]
        tasks += [(weighted, mean, False, None), (views[0], mean, True, None)]
        tasks += [(smooth.unit(mean), 0 * mean, False, None), (weighted, mean, True, leans)]
        groups = group[clean]
        learnt = (
            base + smooth.from_clean_rows(view, (Y - base)[clean], clean, groups, linear, times)
            for view, base, linear, times in tasks
        )
        yield [Prediction(own, emphasis=EMPHASIS, from_clean_rows=True) for own in learnt]


def _importance(X: Matrix, Y: Array, rng: np.random.Generator) -> Floats:
    """Shallow trees spend few splits on wrong labels, so they rate the features better."""
    leaf = max(1, min(len(Y) // 60, 50))
    return trees.forest(X, Y, np.arange(len(Y)), rng, 6, True, leaf)[1]
