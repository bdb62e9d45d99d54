"""A valuation from start to end."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from dataworth.arrays import Floats
from dataworth.budget import Budget
from dataworth.catalog import Spec
from dataworth.games import Game
from dataworth.jobs.base import Plan, Request, Runtime, Settings, checking
from dataworth.jobs.checks import NO_TEST, Curves, add_fidelity, detect, on_test_rows, rehearsed
from dataworth.jobs.rows import interpolate, list_groups, list_rows, unvalue_untrained
from dataworth.problem import Problem, checkpoints
from dataworth.results.valuation import Valuation
from dataworth.settings import Natural, check
from dataworth.valuation.base import Meaning, Scorer, Subject, scorer_of, settle
from dataworth.valuation.driver import Outcome, run

MAX_CONVERGENCE_POINTS = 200


@dataclass(frozen=True)
class ValueRequest(Request):
    scorer: Scorer
    budget: Budget
    seed: int
    curves: Curves = False
    rehearse: bool = False  # without test rows, `auto` curves are worth a second, shorter run
    interruptible: bool = False  # whether Ctrl-C gives the values so far
    fidelity: Curves = False

    @classmethod
    def of(cls, settings: Settings, rehearse: bool) -> Self:
        check("curves", settings["curves"], Curves)
        check("fidelity", settings["fidelity"], Curves)
        check("seed", settings["seed"], Natural)
        scorer, budget = scorer_of(settings["method"]), Budget(**settings["budget"])
        checks = settings["curves"], rehearse, True, settings["fidelity"]
        return cls(scorer, budget, settings["seed"], *checks)

    def resumed(self, settled: Spec) -> Self:
        return replace(self, scorer=scorer_of(settled))

    def plan(self, subject: Problem | Game) -> Plan:
        valued = Subject.of(subject)
        scorer, notes = settle(self.scorer, valued, self.budget)
        settled = None if scorer is self.scorer else {"name": scorer.name, **vars(scorer)}
        request = replace(self, scorer=scorer)
        if valued.problem and not scorer.trains(valued.problem):
            request = replace(request, curves=self.curves is True, fidelity=self.fidelity is True)
        job = partial(request._run, valued, notes)
        return Plan(scorer.name, job, partial(scorer.cost, valued, self.budget), notes, settled)

    def values(self, subject: Problem | Game) -> Valuation:
        """The whole job, as one step of another."""
        result = self.plan(subject).run(Runtime())
        assert isinstance(result, Valuation)
        return result

    def _run(self, subject: Subject, notes: list[str], runtime: Runtime) -> Valuation:
        outcome = run(
            self.scorer, subject, self.budget, self.seed, runtime.watch, self.interruptible
        )
        result = self._result(outcome, subject, notes)
        if (problem := subject.problem) is None:
            result.ids = subject.game.names
            return result
        data, valued, finished = problem.data, outcome.estimate.valued, outcome.status != "partial"
        if subject.has_sources:
            list_groups(result, data, self.scorer)
        elif valued is not None and finished:
            interpolate(result, data, valued, self.scorer.interpolates, self.seed)
        if self.scorer.needs_validation:
            unvalue_untrained(result, data, subject.has_sources)
        values = result.values  # one for each player
        if finished:
            detect(result, data)
        if not subject.has_sources:
            list_rows(result, data)
        approximate = self.fidelity and self.scorer.stands_in(problem)
        if finished and (self.curves or approximate):
            runtime.keep(result)
            with checking(result):
                if approximate:
                    add_fidelity(result, problem, self.scorer, outcome, self.fidelity)
                if self.curves:
                    self._add_curves(result, problem, values, outcome.work)
        return result

    def _result(self, outcome: Outcome, subject: Subject, notes: list[str]) -> Valuation:
        """A line for each of the scorer's players."""
        estimate, last, problem = outcome.estimate, outcome.curve[-1], subject.problem
        meaning = (
            self.scorer.meaning(problem) if problem else Meaning(None, None, self.scorer.scale)
        )
        notes = [*(problem.data.notes if problem else []), *notes, *filter(None, [estimate.note])]
        if not estimate.values.any():
            notes.append("Every value is zero: no subset that was tried changed the metric.")
        points = [point for point in outcome.curve if np.isfinite(point.error)][::-1]
        thinned = {p.fits: p for p in points[:: 1 + len(points) // MAX_CONVERGENCE_POINTS]}
        return Valuation(
            ids=np.arange(len(estimate.values)),
            labels=np.full(len(estimate.values), ""),
            values=np.array(estimate.values),
            stderr=np.array(estimate.stderr),
            method=self.scorer.name,
            meaning=meaning,
            status=outcome.status,
            error=estimate.error,
            precision=outcome.target,
            fits=last.fits,
            seconds=last.seconds,
            convergence=[
                {"fits": p.fits, "seconds": p.seconds, "error": p.error}
                for p in reversed(thinned.values())
            ],
            about=(_about(problem, self.scorer) if problem else {}) | {"seed": self.seed},
            extra=dict(estimate.columns),
            notes=notes + self.scorer.notes(subject),
            facts=dict(estimate.facts),
            dataset=problem.data if problem else None,
            stopped_by=KeyboardInterrupt() if outcome.status == "partial" else None,
        )

    def _add_curves(self, result: Valuation, problem: Problem, values: Floats, work: float) -> None:
        def score(shorter: Problem, budget: Budget) -> Floats:
            again = ValueRequest(self.scorer, budget, self.seed).values(shorter).values
            return again if shorter.data.groups is not None else again[shorter.data.positions]

        if problem.data.test is not None:
            found = on_test_rows(problem, values, self.curves, work)
        elif self.rehearse or self.curves is True:
            spent = Budget(result.fits or None, self.budget.seconds)
            found = rehearsed(problem, score, spent, self.curves, work)
        else:
            found = NO_TEST
        if isinstance(found, str):
            result.notes.append(found)
        else:
            judge = {"learner": problem.learner_name, "metric": problem.metric_label}
            result.evaluation["curves"] = found | judge


def _about(problem: Problem, scorer: Scorer) -> dict[str, object]:
    """With the learner and the metric that the method really used."""
    about = problem.about if scorer.trains(problem) else checkpoints.about(problem)
    meaning = scorer.meaning(problem)
    if meaning.metric != problem.metric_label:
        about = {key: value for key, value in about.items() if key != "positive"}
        about["metric"] = meaning.metric
    return {key: x for key, x in (about | {"learner": meaning.learner}).items() if x is not None}
