"""How to train and score, checked before any data is read."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dataworth import catalog
from dataworth.data.dataset import Rows, Task
from dataworth.errors import unknown
from dataworth.games.piecewise import Piecewise
from dataworth.learners.choice import learner_of
from dataworth.learners.estimators import Scikit
from dataworth.settings import Count, Natural, check
from dataworth.training.devices import check_device, pick_device

if TYPE_CHECKING:
    import torch


class Recipe:
    KEYS = ("learner", "metric", "trainer", "device", "repeats", "seed")
    # Puts a checkpoint or a cluster around each game, given what tells that game from others.
    wrap: Callable[[Piecewise, bytes], Piecewise] | None = None
    sparse: bool | None = None
    positive: int | None = None

    def __init__(
        self,
        learner: Any,
        metric: catalog.Spec,
        trainer: catalog.Spec,
        device: str,
        repeats: int,
        seed: int,
    ) -> None:
        check("seed", seed, Natural)
        check("repeats", repeats, Count)
        self.learner, self.learner_name = learner_of(learner)
        self.trainer, self.repeats = catalog.choose("trainer", trainer), repeats
        self.metric = (
            None if catalog.name_of(metric) == "auto" else catalog.choose("metric", metric)
        )
        self.device_name, self.seed = check_device(device), seed

    @cached_property
    def device(self) -> "torch.device":
        return pick_device(self.device_name)

    def takes_sparse(self, rows: Rows) -> bool:
        """The first rows that are asked about settle it, so all games of a job agree."""
        if self.sparse is None:
            learner = self.learner
            self.sparse = learner.takes_sparse and self.trainer.name != "lightning"
            self.sparse = learner.runs_on(rows) if isinstance(learner, Scikit) else self.sparse
        return self.sparse

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Recipe":
        """From the settings that a caller gave, and the command line's defaults for the rest."""
        for key in given.keys() - set(cls.KEYS):
            raise unknown("keyword", key, cls.KEYS)
        usual = catalog.settings("_shared")
        return cls(*(usual[key] if given.get(key) is None else given[key] for key in cls.KEYS))

    @property
    def task(self) -> Task | None:
        """The task that the learner or the metric implies, if either does."""
        return self.learner.task or (self.metric.target.task if self.metric else None)
