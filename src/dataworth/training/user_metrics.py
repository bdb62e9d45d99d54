"""The user's own metric: a scikit-learn scorer, or a function of (y_true, y_pred)."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from torch import Tensor

from dataworth.arrays import Array, Floats
from dataworth.costs import Scoring
from dataworth.data.balance import positive_class
from dataworth.data.dataset import Dataset
from dataworth.errors import InputError, first_line
from dataworth.settings import required_arguments
from dataworth.training.metrics import Metric, Targets

TRIAL_ROWS = 200
NEEDS = {"predict_proba": "probabilities", "decision_function": "scores", "predict": "labels"}


@dataclass(frozen=True)
class UserMetric:
    """It becomes a `Metric` once a trial on the data shows what it needs and which way is up."""

    function: Callable[..., float]
    name: str
    task = None

    def for_data(self, data: Dataset) -> Metric:
        y = data.pool.y[:: 1 + len(data.pool) // TRIAL_ROWS]
        y = np.append(np.arange(data.n_classes), y) if data.n_classes else y
        score, failure = _Score(self.function, data.classes), None
        weighted = data.is_weighted or bool(data.test and data.test.weights is not None)
        # scikit-learn's binary metrics want the labels 0 and 1, where 1 is the class of interest.
        numbered = np.arange(2) == positive_class(data) if data.n_classes == 2 else None
        for trial in [score, *([] if numbered is None else [replace(score, labels=1 * numbered)])]:
            try:
                return self._tried(trial, y, np.ones(len(y)) if weighted else None, data)
            except Exception as error:  # the user's code
                failure = failure or error
        assert failure is not None
        raise InputError(
            f"metric={self.name} failed on this data ({first_line(failure)}): give a function of "
            f"(y_true, y_pred{', sample_weight' * weighted}) or a scikit-learn scorer that "
            f"suits {data.task}."
        ) from failure

    def _tried(self, score: "_Score", y: Array, weights: Floats | None, data: Dataset) -> Metric:
        """A function that rates right answers below wrong ones is a loss, and is negated."""
        if data.n_classes:
            right = 4 * np.eye(data.n_classes)[y].T
            right = right[1:] - right[:1] if data.n_classes == 2 else right
            wrong = np.roll(right, 1, axis=0) if data.n_classes > 2 else -right
        else:
            right, wrong = (
                y[None],
                np.roll(np.sort(y), len(y) // 2)[np.argsort(np.argsort(y))][None],
            )
        asked: set[str] = set()
        with warnings.catch_warnings(action="ignore"):
            best, worst = (score.of_model(outputs, y, weights, asked) for outputs in (right, wrong))
        needs = next((NEEDS[method] for method in NEEDS if method in asked), "labels")
        score, name = (
            (replace(score, sign=-1.0), f"minus {self.name}")
            if best < worst
            else (score, self.name)
        )
        return Metric(name, score, data.task, needs, seconds=Scoring.user_metric)


@dataclass(frozen=True, eq=False)
class _Score:
    function: Callable[..., float]
    labels: Array | None  # what the function is shown for each class number
    sign: float = 1.0

    @cached_property
    def arguments(self) -> list[str]:
        return required_arguments(self.function)

    @property
    def is_scorer(self) -> bool:
        """Whether it takes (estimator, X, y)."""
        return len(self.arguments) - ("sample_weight" in self.arguments) == 3

    def __call__(self, outputs: Tensor, targets: Targets) -> Tensor:
        y, models = targets.y.cpu().numpy(), outputs.double().cpu().numpy()
        weights = None if targets.weights is None else targets.weights.cpu().numpy()
        utilities = [self.sign * self.of_model(model, y, weights, set()) for model in models]
        return torch.tensor(utilities, dtype=torch.float64)

    def of_model(self, outputs: Floats, y: Array, weights: Floats | None, asked: set[str]) -> float:
        """For (K, m) outputs. `asked` collects which of the model's methods were called."""
        kind = _Regressor if self.labels is None else _Classifier
        model, truth = (
            kind().showing(outputs, self.labels, asked),
            y if self.labels is None else self.labels[y],
        )
        function = self.function
        if weights is not None or "sample_weight" in self.arguments:
            function = partial(
                function, sample_weight=np.ones(len(y)) if weights is None else weights
            )
        if self.is_scorer:
            return float(function(model, np.zeros((len(y), 1)), truth))
        if not isinstance(model, _Classifier) or not _wants_probabilities(
            self.function, self.arguments
        ):
            return float(function(truth, model.predict(None)))
        probabilities = model.predict_proba(None)
        return float(function(truth, probabilities[:, 1] if len(outputs) == 1 else probabilities))


def _wants_probabilities(function: Callable[..., float], arguments: list[str]) -> bool:
    """By scikit-learn's names. Its `log_loss` alone calls them `y_pred`, in some versions."""
    name = getattr(inspect.unwrap(getattr(function, "func", function)), "__name__", "")
    return name == "log_loss" or any(word in "".join(arguments[1:2]) for word in ("prob", "score"))


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A fitted model as a scorer sees it. Its predictions are already made."""

    def showing(self, outputs: Floats, labels: Array | None, asked: set[str]) -> Self:
        self.outputs_ = outputs
        return self

    def predict(self, X: object) -> Array:
        return self.outputs_[0]


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def showing(self, outputs: Floats, labels: Array | None, asked: set[str]) -> Self:
        assert labels is not None
        self.labels_, self.outputs_, self.asked_ = labels, outputs, asked
        self.classes_ = np.sort(labels)
        self.sign_ = 1 if labels[0] == self.classes_[0] else -1  # only two classes are ever turned
        return self

    def predict(self, X: object) -> Array:
        self.asked_.add("predict")
        outputs = self.outputs_
        return self.labels_[
            (outputs[0] > 0).astype(int) if len(outputs) == 1 else outputs.argmax(0)
        ]

    def decision_function(self, X: object) -> Floats:
        self.asked_.add("decision_function")
        return self.sign_ * self.outputs_[0] if len(self.outputs_) == 1 else self.outputs_.T

    def predict_proba(self, X: object) -> Floats:
        self.asked_.add("predict_proba")
        if len(self.outputs_) > 1:
            return softmax(self.outputs_, axis=0).T
        return expit(self.sign_ * self.outputs_.T * [-1, 1])
