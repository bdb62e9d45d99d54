"""scikit-learn estimators as learners. Worker processes import this, so it does without torch."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.data.dataset import Task
from dataworth.settings import Count, Positive


@dataclass(frozen=True)
class Estimator:
    """An unfitted estimator or pipeline for each task that the learner can do."""

    by_task: dict[Task, Any]

    @classmethod
    def of(cls, estimator: Any) -> "Estimator":
        from sklearn.base import is_classifier, is_regressor

        tagged = hasattr(estimator, "__sklearn_tags__")
        classifies = is_classifier(estimator) if tagged else hasattr(estimator, "predict_proba")
        if classifies or (tagged and is_regressor(estimator)):
            return cls({"classification" if classifies else "regression": estimator})
        return cls({"classification": estimator, "regression": estimator})

    @property
    def task(self) -> Task | None:
        return next(iter(self.by_task)) if len(self.by_task) == 1 else None


def forest(n_estimators: Count, max_depth: Count | None, min_samples_leaf: Count) -> Estimator:
    return _ensemble("RandomForest", **locals())


def adaboost(n_estimators: Count, learning_rate: Positive) -> Estimator:
    return _ensemble("AdaBoost", **locals())


def boosting(n_estimators: Count, learning_rate: Positive, max_depth: Count) -> Estimator:
    return _ensemble("GradientBoosting", **locals())


def _ensemble(family: str, **options: Any) -> Estimator:
    from sklearn import ensemble

    classifier, regressor = (getattr(ensemble, family + end) for end in ("Classifier", "Regressor"))
    return Estimator({"classification": classifier(**options), "regression": regressor(**options)})


def seeded_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which each `random_state` that the user left open is `seed`."""
    from sklearn.base import clone

    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        states = [k for k, v in copy.get_params().items() if "random_state" in k and v is None]
        copy.set_params(**dict.fromkeys(states, seed % 2**32))
    return copy


def modelled_cost(estimator: Any, sizes: Array, scored: int, features: int, outputs: int) -> Floats:
    """Core-seconds for a fit and a prediction. For an estimator that is not trees, a guess."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    name, work = type(last).__name__, sizes * np.log2(sizes + 2)
    trees = getattr(last, "n_estimators", None) or (100 if "Boost" in name or "XGB" in name else 0)
    if not trees:
        return 2e-3 + 1e-8 * features * (2 * work + scored)
    if "Forest" in name or "Trees" in name:
        return trees * (1.7e-3 + 4e-8 * work * math.sqrt(features) + 8e-8 * scored)
    if "AdaBoost" in name:
        return trees * (2e-3 + 6e-9 * work * features + (1e-7 + 1e-9 * features) * scored)
    return trees * outputs * (1e-3 + 1.5e-8 * work * features + 3e-8 * scored)
