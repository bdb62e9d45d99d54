"""A data set, a learner and a metric, and the games that they make."""

import re
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dataworth import catalog
from dataworth.arrays import Floats, Ints
from dataworth.data.balance import is_uneven, rarer_class
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.duplicates import Copies, find_copies
from dataworth.data.matrices import is_sparse
from dataworth.data.outline import outline
from dataworth.data.sparse import dense, too_wide
from dataworth.data.splits import folds
from dataworth.errors import InputError
from dataworth.games import Game, Grouped, Mean
from dataworth.learners.linear import Linear
from dataworth.training.fingerprints import of_rows
from dataworth.training.recipe import Recipe

if TYPE_CHECKING:
    from dataworth.training.contract import SubsetTrainer


class ValidationFold(NamedTuple):
    trainer: "SubsetTrainer"
    scored: Rows
    members: Ints  # the pool rows that the trainer has


def default_metric(data: Dataset) -> str:
    """AUROC for uneven classes, unless some rows to be scored have only one class to rank."""
    if not data.n_classes:
        return "r2"
    if not is_uneven(data):
        return "accuracy"
    scored = [rows.y for rows in (data.valid, data.test) if rows]
    if data.valid is None:
        fold = folds(data)
        scored += [data.pool.y[fold == k] for k in range(fold.max() + 1)]
    return "auroc" if all(map(np.ptp, scored)) else "accuracy"


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    recipe: Recipe
    same_pool: "Problem | None" = None  # whose trainer and copies this one shares

    def __post_init__(self) -> None:
        task, recipe = self.data.task, self.recipe
        if is_sparse(self.data.pool.X) and (
            too_wide(self.data) or not recipe.takes_sparse(self.data.pool)
        ):
            object.__setattr__(self, "data", dense(self.data))
        if recipe.metric is None:  # settled once, so that fewer rows do not get another
            recipe.metric = catalog.choose("metric", default_metric(self.data))
        if recipe.positive is None:
            recipe.positive = rarer_class(self.data)
        if recipe.learner.task not in (None, task):
            raise InputError(
                f"learner={recipe.learner_name} cannot do {task}, which {self.data.name} is: "
                "leave the learner out to get one that can."
            )
        if self.data.cells is not None and getattr(recipe.learner, "reads_columns", False):
            raise InputError(
                "The learner picks columns or reads text, but a table reaches it encoded and "
                "scaled: leave those steps out, or give arrays, which reach it as they are."
            )
        if recipe.metric and recipe.metric.target.task != task:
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
        assert self.recipe.metric is not None
        return self.recipe.metric

    @property
    def learner(self) -> Any:
        learner = self.recipe.learner
        return learner.for_task(self.data.task) if isinstance(learner, Linear) else learner

    @property
    def learner_name(self) -> str:
        if isinstance(self.recipe.learner, Linear):
            return "logreg" if self.data.n_classes else "ridge"
        return self.recipe.learner_name

    @property
    def about(self) -> dict[str, Any]:
        """What a result says of the problem that it answers."""
        data, names = self.data, {"learner": self.learner_name, "metric": self.metric.name}
        return {"data": data.name, "task": data.task, **names, "seed": self.recipe.seed}

    @cached_property
    def trainer(self) -> "SubsetTrainer":
        other = self.same_pool
        if other and other.data.pool is self.data.pool and other.learner == self.learner:
            return other.trainer
        return self._trainer(self.data.pool)

    @cached_property
    def copies(self) -> Copies:
        other = self.same_pool
        if other and other.data.pool is self.data.pool:
            return other.copies
        return find_copies(self.data.pool, not self.data.n_classes)

    @cached_property
    def outline(self) -> Dataset:
        return outline(self.data)

    @cached_property
    def validation_folds(self) -> list[ValidationFold]:
        """One, on the validation rows. Without any, each fold of the pool takes that role."""
        pool = self.data.pool
        if self.data.valid is not None:
            return [ValidationFold(self.trainer, self.data.valid, np.arange(len(pool)))]
        fold = folds(self.data)
        return [
            ValidationFold(
                self._trainer(pool[fold != k]), pool[fold == k], np.flatnonzero(fold != k)
            )
            for k in range(fold.max() + 1)
        ]

    @cached_property
    def game(self) -> Game:
        """Each subset's utility: the metric of its model on the validation rows."""
        parts = [(self._scored_on(f.trainer, f.scored), f.members) for f in self.validation_folds]
        return parts[0][0] if len(parts) == 1 else Mean(parts, len(self.data.pool))

    @cached_property
    def game_of_players(self) -> Game:
        """`game`, played by the sources if there are any."""
        return self.game if self.data.groups is None else Grouped(self.game, self.data.groups)

    @cached_property
    def out_of_fold_predictions(self) -> Floats:
        """(n, classes) probabilities, or (n, 1) numbers, by models of the other folds."""
        from dataworth.training.retraining import out_of_fold_predictions

        return out_of_fold_predictions(self.trainer, folds(self.data))

    @cached_property
    def test_game(self) -> Game | None:
        """The same players scored on the test rows: to check an answer, never to find it."""
        return None if self.data.test is None else self._scored_on(self.trainer, self.data.test)

    def with_metric(self, name: str) -> "Problem":
        """The same problem under another metric."""
        recipe = copy(self.recipe)
        recipe.metric = catalog.choose("metric", name)
        return replace(self, recipe=recipe, same_pool=self)

    def with_valid(self, rows: Rows) -> "Problem":
        """The same pool and learner, scored on other rows."""
        return replace(self, data=replace(self.data, valid=rows, test=None), same_pool=self)

    def _trainer(self, pool: Rows) -> "SubsetTrainer":
        recipe = self.recipe
        return recipe.trainer(self.learner, pool, self.data.n_classes, recipe.device, recipe.seed)

    def _scored_on(self, trainer: "SubsetTrainer", rows: Rows) -> Game:
        from dataworth.training.retraining import Retraining

        if self.metric.name in ("auroc", "average_precision", "r2") and not np.ptp(rows.y):
            raise InputError(
                f"metric={self.metric.name} is undefined on held-out rows that all have one "
                "target: give more varied rows, or use another metric."
            )
        seeds = np.random.SeedSequence(self.recipe.seed).generate_state(self.recipe.repeats - 1)
        others = [trainer.reseeded(seed) for seed in seeds.tolist()]
        others = [other for other in others if other is not trainer]
        game = Retraining(trainer, rows, self.metric.target, others, self.recipe.positive)
        if self.recipe.wrap is None:
            return game
        # An object's address differs in each process.
        learner = re.sub("0x[0-9a-f]+", "", repr(self.learner))
        identity = (of_rows(trainer.pool, rows), self.metric.name, learner, self.recipe.seed)
        return self.recipe.wrap(game, repr((*identity, len(game.trainers))).encode())
