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
from dataworth.jobs.rows import interpolate, list_rows, unvalue_untrained
from dataworth.jobs.sources import (
    add_copies,
    add_leave_one_out,
    by_source,
    count_unlike,
    list_sources,
)
from dataworth.jobs.uncertainty import Refits, add_intervals, seed_deviations, widen_intervals
from dataworth.problem import Problem, checkpoints
from dataworth.results.valuation import Valuation
from dataworth.settings import Natural, check
from dataworth.valuation.base import Meaning, Scorer, Subject, scorer_of, settle
from dataworth.valuation.driver import Outcome, run
from dataworth.valuation.estimate import Estimate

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
    intervals: bool = False  # whether further work may go into them

    @classmethod
    def of(cls, settings: Settings, rehearse: bool) -> Self:
        check("curves", settings["curves"], Curves)
        check("fidelity", settings["fidelity"], Curves)
        check("seed", settings["seed"], Natural)
        scorer, budget = scorer_of(settings["method"]), Budget(**settings["budget"])
        checks = settings["curves"], rehearse, True, settings["fidelity"], True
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
        options = runtime.watch, self.interruptible, self.intervals
        outcome = run(self.scorer, subject, self.budget, self.seed, *options)
        estimate = self._of_players(outcome.estimate, subject)
        result = self._result(outcome, estimate, subject, notes)
        if (problem := subject.problem) is None:
            result.ids = subject.game.names
            add_intervals(result, estimate, subject)
            return result
        data, valued, finished = problem.data, estimate.valued, outcome.status != "partial"
        if self.scorer.needs_validation:
            unvalue_untrained(result, data, subject.has_sources)
        if valued is not None and finished and not subject.has_sources:
            interpolate(result, data, valued, self.scorer.interpolates, self.seed)
        if finished:
            detect(result, data)
        players = replace(estimate, values=result.values, stderr=result.stderr)
        if self.intervals:
            add_intervals(result, players, subject)
        if subject.has_sources:
            list_sources(result, data, self.scorer)
        else:
            list_rows(result, data)
        if finished and (self.intervals or self.curves or self.fidelity):
            runtime.keep(result)
            with checking(result):
                self._check(result, players, subject, outcome)
        return result

    def _of_players(self, estimate: Estimate, subject: Subject) -> Estimate:
        if subject.problem is None or not subject.has_sources:
            return estimate
        return by_source(estimate, subject.problem.data, self.scorer)

    def _check(
        self, result: Valuation, players: Estimate, subject: Subject, outcome: Outcome
    ) -> None:
        """All that takes further fits."""
        problem, seed = subject.problem, None
        assert problem is not None
        if self.intervals and players.deviations and result.meaning.learner == problem.learner_name:
            refits = Refits(self.scorer, subject, self.budget, self.seed, outcome)
            result.facts |= refits.against_guess()
            if second := refits.with_other_seed():
                seed = seed_deviations(players, self._of_players(second, subject))
                widen_intervals(
                    result, players, seed, None if subject.has_sources else problem.data
                )
        if self.intervals and subject.has_sources:
            count_unlike(result, players, seed)
            add_copies(result, problem)
            if self.scorer.efficient:
                add_leave_one_out(result, subject)
        if self.fidelity and self.scorer.stands_in(problem):
            add_fidelity(result, problem, self.scorer, outcome, self.fidelity)
        if self.curves:
            self._add_curves(result, problem, players.values, outcome.work)

    def _result(
        self, outcome: Outcome, estimate: Estimate, subject: Subject, notes: list[str]
    ) -> Valuation:
        """A line for each player of `estimate`."""
        last, problem = outcome.curve[-1], subject.problem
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
            error=outcome.estimate.error,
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
