"""How to train and score, checked before any data is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dataworth import catalog
from dataworth.data.dataset import Task
from dataworth.errors import InputError, unknown
from dataworth.learners.base import Learner
from dataworth.learners.choice import learner_of
from dataworth.settings import Count, Natural, check
from dataworth.training.devices import check_device

if TYPE_CHECKING:
    from dataworth.training.metrics import Metric
    from dataworth.training.user_metrics import UserMetric

KEYS = ("learner", "metric", "trainer", "device", "repeats", "seed")
MetricLike = catalog.Spec | Callable[..., float]


@dataclass(frozen=True)
class TrainingConfig:
    learner: Learner
    learner_name: str
    metric: "Metric | UserMetric | None"  # None leaves it to the data
    trainer: str
    device: str
    repeats: int
    seed: int

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "TrainingConfig":
        """From the settings that a caller gave, and the command line's defaults for the rest."""
        for key in given.keys() - set(KEYS):
            raise unknown("keyword", key, KEYS)
        settings = catalog.settings("_shared") | {k: v for k, v in given.items() if v is not None}
        check("seed", settings["seed"], Natural)
        check("repeats", settings["repeats"], Count)
        trainer, device = catalog.choose("trainer", settings["trainer"]).name, settings["device"]
        learner, name = learner_of(settings["learner"])
        if trainer not in learner.trainers:
            raise InputError(f"trainer={trainer} is for torch learners: use trainer=auto.")
        counts = settings["repeats"], settings["seed"]
        return cls(
            learner, name, metric_of(settings["metric"]), trainer, check_device(device), *counts
        )

    @property
    def task(self) -> Task | None:
        """The task that the learner or the metric implies, if either does."""
        return self.learner.task or (self.metric.task if self.metric else None)


def metric_of(spec: "MetricLike | Metric") -> "Metric | UserMetric | None":
    """One of ours by name, a scikit-learn scorer or its name, or a function. None for `auto`."""
    name = catalog.name_of(spec)
    if name and not (isinstance(spec, Mapping) and spec.get("_target_")):
        if name == "auto":
            return None
        spec = name if name in catalog.names("metric") else _scikit_scorer(name)
    from dataworth.training.metrics import BUILT_IN, Metric

    if isinstance(spec, str | Mapping) and not (choice := catalog.choose("metric", spec)).foreign:
        return BUILT_IN[choice.name]
    if isinstance(spec, Metric):
        return spec
    from dataworth.training.user_metrics import UserMetric

    def adapt(function: Callable[..., float], own_name: str) -> UserMetric:
        shown = repr(function).removeprefix("make_scorer(")  # a scorer has no name of its own
        if shown != repr(function):
            own_name = name if name and name != "auto" else shown.partition(",")[0].rstrip(")")
        return UserMetric(
            function, "your metric" if own_name in ("<lambda>", "partial") else own_name
        )

    return catalog.build("metric", spec, UserMetric, adapt)


def _scikit_scorer(name: str) -> Callable[..., float]:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        raise unknown("metric", name, catalog.names("metric"))
    return get_scorer(name)
