"""Whether a change makes a better model, on rows and training seeds that played no part in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypedDict

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.cleaning.change import Change
from dataworth.cleaning.panel import Panel
from dataworth.cleaning.predictions import Predictions
from dataworth.data.dataset import Rows
from dataworth.selection.comparison import half_interval

# Folds that aim for each other share their luck, so a plain interval is too narrow.
# This much wider, it holds its level where that is worst: on labels that are pure noise.
WIDENING = 0.25
SEEDS = 3
RESAMPLES = 400
BEFORE, AFTER, RANDOM = "as given", "cleaned", "as many dropped at random"
PLUS_CLEAN, BOTH, ALONE = "as given + clean rows", "cleaned + clean rows", "clean rows alone"


class Line(TypedDict):
    """One way to train. `gain` is over the rows as given, with its interval."""

    training: str
    score: float
    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class Verdict:
    lines: list[Line]  # as given, cleaned, at random, and those with clean rows
    smoothed: Line | None  # the second, by the smoothed metric, which fewer rows can prove
    one_seed: bool = False  # its intervals then lack a training's luck, which random rows show

    @property
    def improved(self) -> bool:
        _, after, random = self.lines[:3]
        luck = max(random["gain"], 0) * self.one_seed
        proven = any(line and line["low"] > luck for line in (after, self.smoothed))
        return proven and after["gain"] > max(random["gain"], 0)


def judge(panel: Panel, draws: Sequence[Sequence[Change]], shared: bool = False) -> Verdict:
    """Each draw has a change for each fold. They are `shared` if they follow other folds' rows."""
    problems = [fold.evidence.problem for fold in panel.folds]
    unchanged = [Change.none(problem.data.pool.y) for problem in problems]
    models, smooth = _models(panel, unchanged[0])

    def outputs(own: Sequence[Change], seed: int) -> Floats:
        return panel.pooled([m.after(change, seed) for m, change in zip(models, own, strict=True)])

    brief, repeats = problems[0].learner.fine_tunes, problems[0].config.repeats
    seeds = range(1, 1 + (repeats if brief else max(SEEDS, repeats)))
    given = partial(models[0].after, unchanged[0])
    if seeds[1:] and np.array_equal(given(1), given(2)):
        seeds = seeds[:1]  # the learner has no randomness
    rng = np.random.default_rng(problems[0].config.seed)
    at_random = (
        [
            _at_random(*pair, panel, rng)
            for pair in zip(unchanged, draws[i % len(draws)], strict=True)
        ]
        for i in range(repeats if brief else SEEDS)
    )
    runs = {
        BEFORE: [outputs(unchanged, seed) for seed in seeds],
        AFTER: [
            outputs(draws[i % len(draws)], seeds[i % len(seeds)])
            for i in range(max(len(draws), len(seeds)))
        ],
        RANDOM: [outputs(own, seeds[draw % len(seeds)]) for draw, own in enumerate(at_random)],
    }
    if not brief:
        runs |= {name: [own] for name, own in _with_clean_rows(panel, models, draws[0])}
    widening, smoothed = 1 + WIDENING * shared, None
    # Half a row, as a count moves in whole ones: three rows won and none lost are no proof.
    step = panel.moves_in_steps / (2 * len(panel.rows))
    if smooth:
        blurred = {name: np.array(list(map(panel.blurred, runs[name]))) for name in (BEFORE, AFTER)}
        smoothed = _compared(panel, blurred, widening, step)[1]
    plain = {name: np.array(own)[:, None] for name, own in runs.items()}
    return Verdict(_compared(panel, plain, widening, step), smoothed, brief and repeats == 1)


def _models(panel: Panel, unchanged: Change) -> tuple[list[Predictions], bool]:
    """Each fold's, and whether they give scores with which to smooth a metric of labels."""
    models = panel.predictions(panel.metric.needs)
    if panel.moves_in_steps:
        scoring = panel.predictions("scores")
        if panel.folds[0].evidence.problem.learner.fine_tunes:  # its logits serve for both
            return scoring, True
        labels, scores = (own[0].after(unchanged, 1) for own in (models, scoring))
        chosen = [own[0] > 0 if len(own) == 1 else own.argmax(0) for own in (labels, scores)]
        if np.array_equal(*chosen):  # a learner may have a threshold of its own
            return scoring, True
    return models, False


def _at_random(given: Change, change: Change, panel: Panel, rng: np.random.Generator) -> Change:
    dropped = given.dropping(rng.permutation(len(given.y))[: change.count], "")
    return dropped.sparing_classes(given.y) if panel.classes else dropped


def _with_clean_rows(
    panel: Panel, models: Sequence[Predictions], changes: Sequence[Change]
) -> Iterator[tuple[str, Floats]]:
    """The rows that aimed the change could have been trained on instead."""
    trainings: dict[str, list[Rows]] = {PLUS_CLEAN: [], BOTH: [], ALONE: []}
    for fold, change in zip(panel.folds, changes, strict=True):
        pool, clean = fold.evidence.problem.data.pool, fold.evidence.problem.data.valid
        if clean is None or not clean.counted().varied:
            return
        trainings[PLUS_CLEAN].append(pool.joined(clean))
        trainings[BOTH].append(replace(pool, y=change.y)[change.keep].joined(clean))
        trainings[ALONE].append(clean)
    for name, rows in trainings.items():
        yield name, panel.pooled([m.of_rows(r, 1) for m, r in zip(models, rows, strict=True)])


def _compared(panel: Panel, runs: dict[str, Floats], widening: float, step: float) -> list[Line]:
    """Every way to train meets the same resampled rows, so that their luck cancels.

    Each has (runs, copies, K, m) outputs, and a run's score is the mean over its copies.
    """
    outputs = np.concatenate(list(runs.values()))
    copies = outputs.reshape(-1, *outputs.shape[2:])
    ends = np.cumsum([len(seeds) for seeds in runs.values()])[:-1]

    def score(rows: Ints | None = None) -> Floats:
        return panel.score(copies, rows).reshape(len(outputs), -1).mean(1)

    scores = np.split(score(), ends)
    resampled = np.array([score(rows) for rows in _resamples(panel)])
    means = [own.mean(1) for own in np.split(resampled, ends, axis=1)]
    lines = []
    for name, own, again in zip(runs, scores, means, strict=True):
        gain, reach = float(own.mean() - scores[0].mean()), 0.0
        if name != BEFORE:
            by_rows = float(np.nanvar(again - means[0], ddof=1)), int(panel.clusters.max())
            by_seeds = [
                (s.var(ddof=1) / len(s), len(s) - 1) for s in (own, scores[0]) if len(s) > 1
            ]
            reach = half_interval([by_rows, *by_seeds])
            reach = max(reach + step, reach * widening)
        lines.append(
            Line(
                training=name,
                score=float(own.mean()),
                gain=gain,
                low=gain - reach,
                high=gain + reach,
            )
        )
    return lines


def _resamples(panel: Panel) -> Iterator[Ints]:
    """The bootstrap, of whole clusters."""
    rng, clusters = np.random.default_rng(0), panel.clusters
    count = clusters.max() + 1
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        rows = np.repeat(np.arange(len(clusters)), times[clusters])
        if not panel.metric.needs_targets or np.ptp(panel.rows.y[rows]):
            yield rows
