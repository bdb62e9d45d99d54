"""A data set, a learner and a metric, and the games that they make."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dataworth import catalog
from dataworth.data.dataset import Dataset, Rows, Task
from dataworth.data.splits import folds
from dataworth.errors import InputError, unknown
from dataworth.games import Game, Mean
from dataworth.learners.linear import Linear
from dataworth.settings import Natural, check
from dataworth.training import metrics
from dataworth.training.contract import SubsetTrainer
from dataworth.training.convex.trainer import ConvexTrainer
from dataworth.training.devices import pick_device
from dataworth.training.retraining import Retraining

DEFAULT_METRIC = {"classification": "accuracy", "regression": "r2"}


class Recipe:
    """How to train and score, checked before any data is read."""

    KEYS = ("learner", "metric", "device", "seed")

    def __init__(self, learner: Any, metric: catalog.Spec, device: str, seed: int) -> None:
        check("seed", seed, Natural)
        choice = catalog.choose("learner", learner)
        self.learner, self.learner_name = choice(), choice.name
        self.metric = (
            None if catalog.name_of(metric) == "auto" else catalog.choose("metric", metric)
        )
        self.device, self.seed = pick_device(device), seed

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Recipe":
        """From the settings that a caller gave, and the command line's defaults for the rest."""
        for key in given.keys() - set(cls.KEYS):
            raise unknown("keyword", key, cls.KEYS)
        usual = catalog.settings("value")
        return cls(*(usual[key] if given.get(key) is None else given[key] for key in cls.KEYS))

    @property
    def task(self) -> Task | None:
        """The task that the learner or the metric implies, if either does."""
        return self.learner.task or (self.metric.target.task if self.metric else None)


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    recipe: Recipe

    def __post_init__(self) -> None:
        task, recipe = self.data.task, self.recipe
        if recipe.learner.task not in (None, task):
            raise InputError(
                f"learner={recipe.learner_name} cannot do {task}, which {self.data.name} is: "
                "leave the learner out to get one that can."
            )
        if self.metric.target.task != task:
            fitting = [
                name
                for name in catalog.names("metric")
                if name != "auto" and catalog.choose("metric", name).target.task == task
            ]
            raise InputError(
                f"metric={self.metric.name} does not suit {task}: use {', '.join(fitting)}."
            )

    @cached_property
    def metric(self) -> catalog.Choice:
        return self.recipe.metric or catalog.choose("metric", DEFAULT_METRIC[self.data.task])

    @property
    def learner(self) -> Any:
        learner = self.recipe.learner
        return learner.for_task(self.data.task) if isinstance(learner, Linear) else learner

    @property
    def learner_name(self) -> str:
        if isinstance(self.recipe.learner, Linear):
            return "logreg" if self.data.n_classes else "ridge"
        return self.recipe.learner_name

    @cached_property
    def trainer(self) -> SubsetTrainer:
        return self._trainer(self.data.pool)

    @cached_property
    def game(self) -> Game:
        """Utility on the validation rows. Without any, each fold of the pool takes that role."""
        if self.data.valid is not None:
            return self._scored_on(self.trainer, self.data.valid)
        pool, fold = self.data.pool, folds(self.data)
        parts = []
        for held in (fold == k for k in range(fold.max() + 1)):
            game = self._scored_on(self._trainer(pool[~held]), pool[held])
            parts.append((game, np.flatnonzero(~held)))
        return Mean(parts, len(pool))

    def _trainer(self, pool: Rows) -> SubsetTrainer:
        return ConvexTrainer(self.learner, pool, self.data.n_classes, self.recipe.device)

    def _scored_on(self, trainer: SubsetTrainer, rows: Rows) -> Game:
        if self.metric.target in (metrics.auroc, metrics.r2) and (rows.y == rows.y[0]).all():
            raise InputError(
                f"metric={self.metric.name} is undefined on held-out rows that all have one "
                "target: give more varied rows, or use another metric."
            )
        return Retraining(trainer, rows, self.metric.target)
