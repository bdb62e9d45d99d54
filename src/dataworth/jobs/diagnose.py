"""A diagnosis from start to end."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from dataworth import catalog
from dataworth.budget import Budget, Cost, Ledger
from dataworth.data.holdout import hold_out
from dataworth.diagnostics.defect import Reading, Survey, game_of
from dataworth.diagnostics.guarantees import guarantees
from dataworth.diagnostics.structure import structure
from dataworth.diagnostics.trial import rehearse
from dataworth.diagnostics.verdict import verdict
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.jobs.base import Plan, Request, Runtime, Settings
from dataworth.problem import Problem
from dataworth.results.diagnosis import Diagnosis
from dataworth.results.tables import Columns, as_columns
from dataworth.selection.base import Search, search_of
from dataworth.selection.size import Size, count_of
from dataworth.settings import Natural, check
from dataworth.valuation.base import Scorer, scorer_of

TRIAL_SHARE, STRUCTURE_SHARE, DEFECT_SHARE = 0.6, 0.15, 0.25  # of the budget
DEFAULT_SEARCHES = 2.5  # that a default diagnosis costs
MIN_VERDICT_FITS = 1000
CURVE = ("n", "mean", "ci95", "mean_violation", "mean_violation_ci95", "pools", "triples", "kind")


@dataclass(frozen=True)
class DiagnoseRequest(Request):
    defect: catalog.Choice
    scorer: Scorer
    k: float
    budget: Budget
    seed: int
    verdict: bool

    @classmethod
    def of(cls, settings: Settings) -> Self:
        for key, hint in {"k": Size, "verdict": bool, "seed": Natural}.items():
            check(key, settings[key], hint)
        budget, judged = Budget(**settings["budget"]), settings["verdict"]
        if judged and (budget.fits or MIN_VERDICT_FITS) < MIN_VERDICT_FITS:
            raise InputError(
                f"budget.fits={budget.fits} is too small for a verdict: "
                f"give {MIN_VERDICT_FITS} or more."
            )
        defect, scorer = catalog.choose("defect", settings["defect"]), scorer_of(settings["method"])
        return cls(defect, scorer, settings["k"], budget, settings["seed"], judged)

    def plan(self, subject: Problem | Game) -> Plan:
        ledger, k, searched, notes = Ledger(self.budget), self.k, subject, list[str]()
        ledger.share = DEFAULT_SEARCHES
        if isinstance(subject, Problem):
            split = hold_out(subject.data, k := count_of(k, len(subject.data.pool)), test=False)
            searched, notes = subject.with_data(split.data), list(subject.data.notes)
            notes += [
                f"{len(rows):,} rows were held out for validation." for rows in split.held.values()
            ]
        survey_rng, search_rng = np.random.default_rng(self.seed).spawn(2)
        search = search_of(searched, k, search_rng, ledger)
        # The user's own core names rows of the whole pool, where folds stand in for validation.
        surveyed = searched if self.defect.options.get("rows") is None else subject
        survey: Survey = self.defect(
            surveyed, ledger.part(DEFECT_SHARE if self.verdict else 1), survey_rng
        )
        cost = survey.cost
        if self.verdict:
            game = game_of(surveyed)
            each = game.cost_of(game.n**0.6)
            fits = ledger.part(TRIAL_SHARE + STRUCTURE_SHARE).affordable(each)
            cost = Cost(cost.fits + fits, cost.work + fits * each)
        ledger.expected_work = cost.work
        result = Diagnosis(
            defect=self.defect.name, k=search.k, about={"seed": self.seed}, notes=notes
        )
        if isinstance(subject, Problem):
            result.about, result.dataset = subject.about, subject.data
        return Plan("diagnose", partial(self._run, result, search, survey), lambda: cost)

    def _run(
        self, result: Diagnosis, search: Search, survey: Survey, runtime: Runtime
    ) -> Diagnosis:
        ledger, readings = search.ledger.started(runtime.watch), list[Reading]()
        try:
            if self.verdict:
                self._judge(result, search)
            ledger.begin("measuring the defect")
            for reading in survey.readings:
                readings.append(reading)
                if ledger.late:
                    result.status = "budget"
                    break
        except KeyboardInterrupt as interrupt:
            result.status, result.stopped_by = "partial", interrupt
        result.curve, result.fits, result.seconds = _curve(readings), ledger.fits, ledger.seconds
        return result

    def _judge(self, result: Diagnosis, search: Search) -> None:
        search.ledger.begin("rehearsing top-k")
        trial = rehearse(replace(search, ledger=search.ledger.part(TRIAL_SHARE)), self.scorer)
        result.verdict = dict(verdict(search, trial))
        found = structure(game_of(search.subject), search.ledger.part(STRUCTURE_SHARE), search.rng)
        holding, note = guarantees(found, search.k)
        result.structure, result.guarantees = asdict(found), list(map(asdict, holding))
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
    return as_columns(lines, CURVE)
