"""Learners that fit one subset at a time, on arrays. Worker processes load them without torch."""

import inspect
import warnings
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dataworth.arrays import Array, Floats, Matrix
from dataworth.data.dataset import Dataset, Rows, Task
from dataworth.data.matrices import flat
from dataworth.errors import first_line
from dataworth.learners import estimator_costs
from dataworth.learners.base import Learner, TrainerSetup
from dataworth.training.estimator_fits import Workload

if TYPE_CHECKING:
    from dataworth.training.contract import SubsetTrainer
    from dataworth.training.effects.base import Reader

TRIAL_ROWS, TRIAL_ROWS_OF_CLASS = 100, 5  # an inner cross-validation needs the second
UNSEEN_CATEGORIES: dict[str, dict[str, object]] = {
    "OneHotEncoder": {"handle_unknown": "ignore"},
    "OrdinalEncoder": {"handle_unknown": "use_encoded_value", "unknown_value": -1},
}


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

    def inputs(self, rows: Rows) -> Matrix:
        return flat(rows.X)

    def takes_weights(self, data: Dataset) -> bool:
        return self.counterpart(bool(data.n_classes)) is not None

    def counterpart(self, classifies: bool) -> Any:
        """scikit-learn's estimator with the same answers, which makes the weighted fits."""
        return None

    def predictions(self, rows: Rows, scored: Matrix, method: str, seed: int) -> Array:
        """`fit_predict`, under the rows' sample weights if they have any."""
        if rows.weights is None:
            return self.fit_predict(self.inputs(rows), rows.y, scored, method, seed)
        library = Scikit(self.counterpart(rows.y.dtype.kind != "f"))
        return library.predictions(replace(rows, frame=None), scored, method, seed)

    def effects(self, pool: Rows, scored: Rows, classes: int, seed: int) -> "Reader | None":
        """See `SubsetTrainer`."""
        library = self.counterpart(bool(classes))
        return None if library is None else Scikit(library).effects(pool, scored, classes, seed)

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
    one_column: bool = field(default=False, repr=False)  # it takes a Series, as vectorizers do

    @property
    def task(self) -> Task | None:
        from sklearn.base import is_classifier, is_regressor

        if not hasattr(self.source, "__sklearn_tags__"):
            return "classification" if self.offers("predict_proba") else None
        if is_classifier(self.source):
            return "classification"
        return "regression" if is_regressor(self.source) else None

    def takes_sparse(self, rows: Rows) -> bool:
        """Tags do not tell: they ignore options and later steps."""
        return self.failure_on(trial_rows(rows)) is None

    def failure_on(self, rows: Rows) -> str | None:
        """What goes wrong in a trial on these rows, if anything does."""
        try:
            with warnings.catch_warnings(action="ignore"):
                model = self.with_threads(1).fitted(replace(rows, weights=None), 0)
                model.predict(_unshared(self.inputs(rows)))
        except Exception as error:  # the user's code
            return first_line(error)
        return None

    def offers(self, method: str) -> bool:
        return hasattr(self.source, method)

    @property
    def reads_columns(self) -> bool:
        """Whether a step picks columns or reads text, and so expects the user's own table."""
        names = (type(part).__name__ for part in _parts(self.source))
        return any(name.endswith(("ColumnTransformer", "Vectorizer")) for name in names)

    def tolerant(self) -> "Scikit":
        """With category encoders that do not raise on what a small subset never showed them."""
        from sklearn.base import clone

        if not _strict_encoders(self.source):
            return self
        source = clone(self.source, safe=False)
        for encoder in _strict_encoders(source):
            encoder.set_params(**UNSEEN_CATEGORIES[type(encoder).__name__])
        return replace(self, source=source)

    def inputs(self, rows: Rows) -> Matrix:
        """What the model is given for these rows: their columns, or else their flat features."""
        if rows.frame is None:
            return flat(rows.X)
        return rows.frame.iloc[:, 0] if self.one_column else rows.frame

    def fitted(self, rows: Rows, seed: int) -> Any:
        """The user's model, fitted as for a utility. The rows' classes are renumbered from 0."""
        y = rows.y if rows.y.dtype.kind == "f" else np.unique(rows.y, return_inverse=True)[1]
        return self._fit(_unshared(self.inputs(rows)), y, rows.weights, seed % 2**32)

    def takes_weights(self, data: Dataset) -> bool:
        return _weight_keyword(self.source) is not None

    def predictions(self, rows: Rows, scored: Matrix, method: str, seed: int) -> Array:
        model = self._fit(self.inputs(rows), rows.y, rows.weights, seed)
        return getattr(model, method)(_unshared(scored))

    def fit_predict(self, X: Matrix, y: Array, scored: Matrix, method: str, seed: int) -> Array:
        return self.predictions(Rows(X, y), scored, method, seed)

    def effects(self, pool: Rows, scored: Rows, classes: int, seed: int) -> "Reader | None":
        from dataworth.learners.estimator_effects import Refits, reader_of

        return reader_of(Refits(self.with_threads(1), pool, scored, classes, seed))

    def _fit(self, X: Matrix, y: Array, weights: Floats | None, seed: int) -> Any:
        """Each `random_state` that the user left open is `seed`."""
        from sklearn.base import clone

        model = clone(self.source, safe=False)
        if hasattr(model, "get_params"):
            states = [k for k, v in model.get_params().items() if "random_state" in k and v is None]
            model.set_params(**dict.fromkeys(states, seed))
        if type(last := estimator_costs.final_step(model)).__module__.startswith("lightgbm."):
            if not last.get_params().keys() & {"verbose", "verbosity"}:
                last.set_params(verbosity=-1)  # it would print a hundred lines a fit
            warnings.filterwarnings("ignore", "Converting data to scipy sparse", module="lightgbm")
            if len(y) == 1:  # which it refuses. The row twice gives the same constant
                X, y, weights = X.iloc[[0, 0]] if hasattr(X, "iloc") else X[[0, 0]], y[[0, 0]], None
        model.fit(X, y, **({} if weights is None else {str(_weight_keyword(model)): weights}))
        return model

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
        return replace(self, source=source)


def trial_rows(rows: Rows) -> Rows:
    """A few of them, with each class."""
    some = np.arange(0, len(rows), 1 + len(rows) // TRIAL_ROWS)
    if rows.y.dtype.kind != "f":
        for label in np.unique(rows.y):
            some = np.union1d(some, np.flatnonzero(rows.y == label)[:TRIAL_ROWS_OF_CLASS])
    return rows[some]


def _unshared(X: Matrix) -> Matrix:
    """Users' steps often change a DataFrame in place."""
    return X.copy() if hasattr(X, "iloc") else X


def _weight_keyword(model: Any) -> str | None:
    """By which `fit` hands sample weights to the final model, if it can."""
    if isinstance(steps := getattr(model, "steps", None), list) and steps:
        return (inner := _weight_keyword(steps[-1][1])) and f"{steps[-1][0]}__{inner}"
    parameters = inspect.signature(model.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    # A search or another wrapper passes keywords on. Any other `fit` might swallow them.
    passes_on = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    return _weight_keyword(inner) if passes_on and hasattr(inner, "fit") else None


def _parts(source: Any) -> list[Any]:
    """The estimator, and all its steps and options."""
    return [source, *source.get_params().values()] if hasattr(source, "get_params") else []


def _strict_encoders(source: Any) -> list[Any]:
    encoders = (part for part in _parts(source) if type(part).__name__ in UNSEEN_CATEGORIES)
    return [part for part in encoders if getattr(part, "handle_unknown", None) == "error"]


def _thread_options(source: Any, count: int) -> list[tuple[Any, str]]:
    """Each model in `source` that would use over `count` threads, and its option for that."""
    greedy = []
    for model in _parts(source):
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
