"""Learners that fit one subset at a time, on arrays. Worker processes load them without torch."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dataworth.arrays import Array, Floats, Matrix
from dataworth.data.dataset import Rows, Task
from dataworth.learners import estimator_costs
from dataworth.learners.base import Learner, TrainerSetup
from dataworth.training.estimator_fits import Workload

if TYPE_CHECKING:
    from dataworth.training.contract import SubsetTrainer

TRIAL_ROWS = 100


class Estimator(Learner):
    uses_device = False
    sparse_input: ClassVar[bool] = False  # whether `fit_predict` may get CSR matrices

    def trainer(self, setup: TrainerSetup) -> "SubsetTrainer":
        from dataworth.training.estimators import EstimatorTrainer

        return EstimatorTrainer(self, setup.pool, setup.classes, setup.seed)

    @property
    def smooth_metric(self) -> str | None:
        """Trees' votes are often 0 or 1, where the log-loss has no useful slope."""
        return "brier" if self.offers("predict_proba") else None

    def takes_sparse(self, rows: Rows) -> bool:
        return self.sparse_input

    def offers(self, method: str) -> bool:
        return method in ("predict", "predict_proba")

    @abstractmethod
    def fit_predict(self, X: Matrix, y: Array, scored: Matrix, method: str, seed: int) -> Array:
        """What a model of (X, y) says of `scored`. Integer targets are the classes 0 to K - 1.

        In place of `predict`, it may give the (m, K) probabilities.
        """

    def cost(self, work: Workload) -> Floats:
        """Modelled core-seconds for a fit and a prediction."""
        return estimator_costs.unknown(work)

    def with_threads(self, count: int) -> "Estimator":
        """The same learner, on at most `count` threads."""
        return self


@dataclass(frozen=True)
class Scikit(Estimator):
    """The user's own unfitted estimator or pipeline."""

    source: Any

    @property
    def task(self) -> Task | None:
        from sklearn.base import is_classifier, is_regressor

        if not hasattr(self.source, "__sklearn_tags__"):
            return "classification" if self.offers("predict_proba") else None
        if is_classifier(self.source):
            return "classification"
        return "regression" if is_regressor(self.source) else None

    def takes_sparse(self, rows: Rows) -> bool:
        """A trial on a few of the rows. Tags do not tell: they ignore options and later steps."""
        some = np.arange(0, len(rows), 1 + len(rows) // TRIAL_ROWS)
        if rows.y.dtype.kind != "f":
            some = np.union1d(some, np.unique(rows.y, return_index=True)[1])
        X, y = rows.X[some], rows.y[some]
        y = y if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]
        try:
            with warnings.catch_warnings(action="ignore"):
                self.fit_predict(X, y, X[:2], "predict", 0)
        except Exception:
            return False
        return True

    def offers(self, method: str) -> bool:
        return hasattr(self.source, method)

    @property
    def reads_columns(self) -> bool:
        """Whether a step picks columns or reads text, and so expects the user's own table."""
        steps = self.source.get_params().values() if hasattr(self.source, "get_params") else ()
        return any(type(s).__name__.endswith(("ColumnTransformer", "Vectorizer")) for s in steps)

    def fit_predict(self, X: Matrix, y: Array, scored: Matrix, method: str, seed: int) -> Array:
        """Each `random_state` that the user left open is `seed`."""
        from sklearn.base import clone

        model = clone(self.source, safe=False)
        if hasattr(model, "get_params"):
            states = [k for k, v in model.get_params().items() if "random_state" in k and v is None]
            model.set_params(**dict.fromkeys(states, seed))
        model.fit(X, y)
        return getattr(model, method)(scored)

    def cost(self, work: Workload) -> Floats:
        return estimator_costs.of_estimator(self.source, work)

    def with_threads(self, count: int) -> "Scikit":
        """Boosters take every core by default, and LightGBM does so whatever OpenMP's limit is."""
        from sklearn.base import clone

        if not _thread_options(self.source, count):
            return self
        source = clone(self.source, safe=False)
        for model, option in _thread_options(source, count):
            model.set_params(**{option: count})
        return Scikit(source)


def _thread_options(source: Any, count: int) -> list[tuple[Any, str]]:
    """Each model in `source` that would use over `count` threads, and its option for that."""
    if not hasattr(source, "get_params"):
        return []
    greedy = []
    for model in [source, *source.get_params().values()]:
        if (
            hasattr(model, "get_params")
            and hasattr(model, "set_params")
            and not isinstance(model, type)
        ):
            booster = estimator_costs.booster_of(model)
            option = (booster and booster.threads_option) or "n_jobs"
            threads = model.get_params().get(option)
            if threads is None and booster and booster.threads_option:
                threads = -1
            if isinstance(threads, int) and not 0 < threads <= count:
                greedy.append((model, option))
    return greedy
