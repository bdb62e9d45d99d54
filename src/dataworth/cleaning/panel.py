"""The rows that judge a cleaning, each paired with the evidence that it had no part in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal

import numpy as np
import torch
from scipy.special import ndtri
from scipy.stats import rankdata

from dataworth.arrays import Floats, Ints
from dataworth.cleaning.evidence import Evidence
from dataworth.cleaning.predictions import Predictions
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.splits import cuts, distinct_rows, folds, with_entities
from dataworth.errors import InputError
from dataworth.training.metrics import Metric, Targets

Judges = Literal["test", "validation", "training"]
MIN_ROWS = 20
MANY_CLEAN_ROWS = 1500  # from which two thirds of them aim about as well as all
BLUR = 0.4  # of a model's mean lead. Much more would favour confidence over being right
BLURRED_OUTPUTS = 100_000  # drawn for each model, in at least 2 and at most 32 copies


@dataclass(frozen=True, eq=False)
class Fold:
    """Its models predict the `scored` rows. Those at `judges` had no part in its `evidence`."""

    evidence: Evidence
    scored: Rows
    judges: Ints


@dataclass(frozen=True, eq=False)
class Panel:
    """Outputs are (K, m) for `rows`, which are each fold's judges in turn."""

    folds: list[Fold]
    role: Judges
    metric: Metric
    classes: int

    @cached_property
    def rows(self) -> Rows:
        return reduce(Rows.joined, (fold.scored[fold.judges] for fold in self.folds))

    @cached_property
    def fold_of(self) -> Ints:
        return np.repeat(np.arange(len(self.folds)), [len(fold.judges) for fold in self.folds])

    @cached_property
    def clusters(self) -> Ints:
        """Rows that are no independent witnesses share a number."""
        first, kind = distinct_rows(self.rows.X)
        parts = [f.scored.entities[f.judges] for f in self.folds if f.scored.entities is not None]
        leaders = with_entities(first[kind], np.concatenate(parts) if parts else None)
        return np.unique(leaders, return_inverse=True)[1]

    @cached_property
    def targets(self) -> Targets:
        return Targets.of(self.rows, self.classes, torch.device("cpu"), self.metric.positive)

    def predictions(self, needs: str) -> list[Predictions]:
        """For each fold. Those with the same pool share their fits."""
        made: dict[Rows, Predictions] = {}
        for fold in self.folds:
            problem, ledger = fold.evidence.problem, fold.evidence.ledger
            made.setdefault(problem.data.pool, Predictions(problem, fold.scored, ledger, needs))
        return [made[fold.evidence.problem.data.pool] for fold in self.folds]

    def pooled(self, outputs: Sequence[Floats]) -> Floats:
        """From each fold's own. Two models' scores are ranked together only on a common scale."""
        if self.metric.sorts and len(outputs) > 1 and len(outputs[0]) == 1:
            outputs = [ndtri((rankdata(own, axis=1) - 0.5) / own.shape[1]) for own in outputs]
        pairs = zip(outputs, self.folds, strict=True)
        return np.hstack([own[:, fold.judges] for own, fold in pairs])

    @property
    def moves_in_steps(self) -> bool:
        """Whether the metric sees only each row's predicted class."""
        return bool(self.classes) and self.metric.needs == "labels"

    def blurred(self, outputs: Floats) -> Floats:
        """(B, K, m) copies with noise, the same for every model, whose mean score is the smoothed
        metric. A near miss counts in part, and rescaling the logits changes nothing.
        """
        leads = outputs[0] if len(outputs) == 1 else np.diff(np.sort(outputs, 0)[-2:], axis=0)[0]
        spreads = np.bincount(self.fold_of, abs(leads)) / np.bincount(self.fold_of)
        spreads *= BLUR * (2**0.5 if len(outputs) == 1 else 1)  # one logit is the gap between two
        most = 1 if self.metric.seconds else 16  # the user's own metric is slow
        pairs = int(np.clip(BLURRED_OUTPUTS // (2 * outputs.size), 1, most))
        noise = np.random.default_rng(0).normal(size=(pairs, *outputs.shape))
        return outputs + spreads[self.fold_of] * np.concatenate([noise, -noise])

    def score(self, outputs: Floats, rows: Ints | None = None) -> Floats:
        """(B,) the metric of (B, K, m) outputs, on some of the rows or on all."""
        rows = np.arange(len(self.rows)) if rows is None else rows
        return self.metric.score(torch.from_numpy(outputs[..., rows]), self.targets[rows]).numpy()


def on_test_rows(evidence: Evidence, test: Rows) -> Panel:
    test = test.counted()
    return _panel(evidence, [Fold(evidence, test, np.arange(len(test)))], "test")


def cross_fitted(evidence: Evidence) -> Panel:
    """Folds of the clean rows, each left out of one aim. Without any, folds of the pool."""
    problem, data = evidence.problem, evidence.problem.data
    if data.valid is None:
        # Sources must be on both sides, or a fold could not drop the one that it lacks.
        parts = []
        for cut in cuts(replace(data, groups=None)):
            rest = problem.with_data(data.take(cut.train))
            scored = data.keyed_pool[cut.scored].counted()
            parts.append(Fold(replace(evidence, problem=rest), scored, np.arange(len(scored))))
        if len(parts) < 2:
            raise InputError(
                "One fold cannot both choose a cleaning and judge it: give a cv of several folds, "
                "or validation rows."
            )
        return _panel(evidence, parts, "training")
    _require_enough(valid := data.valid.counted(), "validation")
    fold = folds(
        Dataset(valid, None, None, data.classes, np.arange(len(valid)), entities=valid.entities)
    )
    fold = fold % 3 if len(valid) >= MANY_CLEAN_ROWS else fold
    parts = []
    for inside in (fold == k for k in range(fold.max() + 1)):
        aimed = replace(evidence, problem=problem.with_valid(valid[~inside]))
        parts.append(Fold(aimed, valid, np.flatnonzero(inside)))
    return _panel(evidence, parts, "validation")


def _panel(evidence: Evidence, parts: list[Fold], role: Judges) -> Panel:
    problem = evidence.problem
    panel = Panel(parts, role, problem.metric, problem.data.n_classes)
    _require_enough(panel.rows, role)
    for fold in parts:
        if not fold.evidence.problem.data.pool.counted().varied:
            raise InputError(
                "Without a fold of them, the training rows all have one label: give more rows of "
                "the others, or validation rows."
            )
    return panel


def _require_enough(rows: Rows, role: Judges) -> None:
    if len(rows) < MIN_ROWS or not rows.varied:
        raise InputError(
            f"{len(rows):,} {role} rows cannot judge a cleaning: give at least {MIN_ROWS}, whose "
            f"labels vary{', or none' * (role != 'training')}."
        )
