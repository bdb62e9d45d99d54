"""Linear learners. Each minimises `weight` * (sum of its losses) + |w|^2 / 2."""

from dataclasses import dataclass
from typing import ClassVar

from dataworth.data.dataset import Task
from dataworth.settings import Positive


@dataclass(frozen=True)
class Logistic:
    """Logistic regression, as scikit-learn fits it.

    Two classes: liblinear's objective, which penalises the intercept. More: multinomial, with a
    free intercept.
    """

    C: Positive
    task: ClassVar[Task] = "classification"

    @property
    def weight(self) -> float:
        return self.C


@dataclass(frozen=True)
class Ridge:
    """Least squares with the penalty alpha |w|^2 and a free intercept."""

    alpha: Positive
    task: ClassVar[Task] = "regression"

    @property
    def weight(self) -> float:
        return 1 / self.alpha


@dataclass(frozen=True)
class Linear:
    """The default: logistic regression for classes, ridge for numbers."""

    C: Positive
    alpha: Positive
    task: ClassVar[None] = None

    def for_task(self, task: Task) -> Logistic | Ridge:
        return Logistic(self.C) if task == "classification" else Ridge(self.alpha)
