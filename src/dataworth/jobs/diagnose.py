"""A diagnosis from start to end."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dataworth import catalog
from dataworth.catalog import Choice
from dataworth.data.holdout import hold_out
from dataworth.diagnostics.defect import Reading, Survey, game_of
from dataworth.diagnostics.guarantees import guarantees
from dataworth.diagnostics.structure import structure
from dataworth.diagnostics.trial import rehearse
from dataworth.diagnostics.verdict import verdict
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.jobs.select import size_for
from dataworth.report.diagnosis import Diagnosis
from dataworth.report.base import Columns
from dataworth.report.small_tables import as_columns
from dataworth.selection.meter import Cost, Meter, cost_of
from dataworth.selection.base import Search
from dataworth.problem import Problem
from dataworth.budget import Budget
from dataworth.valuation.driver import Watcher

TRIAL, STRUCTURE, DEFECT = 0.6, 0.15, 0.25  # shares of the budget
LENGTH = 2.5  # of a default diagnosis, in default searches
LEAST_FITS = 1000  # that a verdict can be reached with


def diagnose(
    subject: Problem | Game,
    defect: Choice,
    k: float,
    budget: Budget,
    seed: int,
    judged: bool,
    method: Any,
    watch: Watcher | None = None,
) -> Diagnosis:
    catalog.choose("method", method)
    if judged and (budget.fits or LEAST_FITS) < LEAST_FITS:
        raise InputError(
            f"budget.fits={budget.fits} is too small for a verdict: give {LEAST_FITS} or more."
        )
    size, meter = size_for(subject, k), Meter(budget, watch)
    result, whole = Diagnosis(defect.name, size, about={"seed": seed}), subject
    if isinstance(subject, Problem):
        result.about |= subject.about
        result.notes += subject.data.notes
        split = hold_out(subject.data, size, test=False)
        if split.held:
            subject = replace(subject, data=split.data)
            result.notes.append(f"{len(split.held['valid']):,} rows were held out for validation.")
    rngs = np.random.default_rng(seed).spawn(2)
    # A core of the user's own names rows of the whole pool, where folds stand in for validation.
    surveyed = subject if defect.options.get("rows") is None else whole
    survey, cost = _planned(surveyed, defect, meter, judged, rngs[0])
    meter.expected = max(cost.seconds, 1e-9)
    readings: list[Reading] = []
    try:
        if judged:
            _judge(result, Search(subject, size, rngs[1], meter), method)
        for reading in survey.readings:
            readings.append(reading)
            if meter.late:
                result.status = "budget"
                break
    except KeyboardInterrupt:
        if not readings and not result.verdict:
            raise
        result.status = "partial"
    result.curve, result.fits, result.seconds = _curve(readings), meter.fits, meter.seconds
    return result


def expected(subject: Problem | Game, defect: Choice, budget: Budget, judged: bool) -> Cost:
    """The fits and modelled core-seconds of `diagnose`. Nothing is fitted."""
    return _planned(subject, defect, Meter(budget), judged, np.random.default_rng(0))[1]


def _planned(
    subject: Problem | Game, defect: Choice, meter: Meter, judged: bool, rng: np.random.Generator
) -> tuple[Survey, Cost]:
    meter.share = LENGTH
    survey: Survey = defect(subject, meter.part(DEFECT if judged else 1), rng)
    if not judged:
        return survey, survey.cost
    game = game_of(subject)
    each = cost_of(game, game.n**0.6)
    fits = meter.part(TRIAL + STRUCTURE).affordable(each)
    return survey, Cost(survey.cost.fits + fits, survey.cost.seconds + fits * each)


def _judge(result: Diagnosis, search: Search, method: Any) -> None:
    subject, meter = search.subject, search.meter
    trial = rehearse(subject, search.k, method, meter.part(TRIAL), search.rng)
    result.verdict = asdict(verdict(search, trial))
    found = structure(game_of(subject), meter.part(STRUCTURE), search.rng)
    holding, note = guarantees(found, search.k)
    result.structure = asdict(found)
    result.guarantees = [asdict(guarantee) for guarantee in holding]
    result.notes.append(note)


def _curve(readings: list[Reading]) -> Columns:
    """For each size, the mean over pools with the paper's normal 95% interval."""
    lines = []
    for n in sorted({reading.n for reading in readings}):
        own = [reading for reading in readings if reading.n == n]
        table = np.array([(reading.largest, reading.mean) for reading in own])
        spread = table.std(0, ddof=1) if own[1:] else np.full(2, np.nan)
        (largest, mean), ci95 = table.mean(0), 1.96 * spread / len(own) ** 0.5
        kind = "lower bound" if own[0].triples else "exact"
        lines.append((n, largest, ci95[0], mean, ci95[1], len(own), own[0].triples, kind))
    names = (
        "n",
        "mean",
        "ci95",
        "mean_violation",
        "mean_violation_ci95",
        "pools",
        "triples",
        "kind",
    )
    return as_columns(lines, names)
