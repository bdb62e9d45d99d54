"""A selection from start to end."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from dataworth.budget import Budget, Cost, Ledger
from dataworth.data.holdout import Split, crowds_out, hold_out
from dataworth.games import Game
from dataworth.jobs.base import Plan, Request, Runtime, Settings, checking
from dataworth.jobs.chosen_rows import describe_rows
from dataworth.jobs.earlier_values import with_values
from dataworth.problem import Problem
from dataworth.results.selection import Selection
from dataworth.selection.base import Picks, Search, Selector, final, search_of, selector_of
from dataworth.selection.check import check, check_cost
from dataworth.selection.selectors.auto import Auto
from dataworth.selection.selectors.fine_tuning import without_fine_tunings
from dataworth.selection.size import Size, count_of
from dataworth.settings import Natural
from dataworth.settings import check as check_setting
from dataworth.valuation.base import Scorer, scorer_of


@dataclass(frozen=True)
class _Choice:
    """A selector and what it searches. `split` says which of the user's rows those are."""

    selector: Selector
    search: Search
    split: Split | None = None


@dataclass(frozen=True)
class SelectRequest(Request):
    selector: Selector
    k: float
    budget: Budget
    seed: int
    check: bool
    baseline: Scorer | None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        for key, hint in {"k": Size, "check": bool, "seed": Natural}.items():
            check_setting(key, settings[key], hint)
        selector, budget = selector_of(settings["selector"]), Budget(**settings["budget"])
        baseline = None if settings["baseline"] is None else scorer_of(settings["baseline"])
        baseline = None if selector.is_top_k else baseline
        return cls(selector, settings["k"], budget, settings["seed"], settings["check"], baseline)

    def plan(self, subject: Problem | Game) -> Plan:
        dear = isinstance(subject, Problem) and subject.learner.fine_tunes
        if dear and isinstance(self.selector, Auto):
            selector = without_fine_tunings(self.selector, subject)
            return replace(self, selector=selector, baseline=None).plan(subject)
        choices = self._choices(subject)
        costs = [choice.selector.cost(choice.search) for choice in choices]
        for choice, cost in zip(choices, costs, strict=True):
            choice.search.ledger.expected_work = cost.work

        def total() -> Cost:
            checks = [check_cost(choices[-1].search, self.baseline)] if self.check else []
            return Cost(*np.sum([*costs, *checks], axis=0).tolist())

        return Plan(self.selector.name, partial(self._run, subject, choices), total)

    def _choices(self, subject: Problem | Game) -> list[_Choice]:
        """The selection, and then a rehearsal of it if it leaves no rows to check it on."""
        if not isinstance(subject, Problem):
            return [self._choice(subject, None, self.k)]
        data, n = subject.data, len(subject.data.pool)
        if not crowds_out(data, k := count_of(self.k, n), self.check):
            return [self._choice(subject, hold_out(data, k, self.check), k)]
        choices = [self._choice(subject, Split(data, np.arange(n)), k)]
        if self.check and data.test is None and (split := hold_out(data, 2, True)).data.test:
            choices.append(self._choice(subject, split, k / n))
        return choices

    def _choice(self, subject: Problem | Game, split: Split | None, k: float) -> _Choice:
        searched = (
            subject.with_data(split.data) if isinstance(subject, Problem) and split else subject
        )
        search = search_of(searched, k, np.random.default_rng(self.seed), Ledger(self.budget))
        return _Choice(with_values(self.selector, subject, split), search, split)

    def _run(self, subject: Problem | Game, choices: list[_Choice], runtime: Runtime) -> Selection:
        search, split = choices[0].search, choices[0].split
        ledger = search.ledger.started(runtime.watch)
        picks = _picked(choices[0])
        result = Selection(
            ids=picks.rows if isinstance(subject, Problem) else subject.names_of(picks.rows),
            indices=picks.rows,
            stages=np.array(list(picks.stages.values()), str),
            selector=self.selector.name,
            k=search.k,
            pool=search.n,
            status="partial" if picks.partial else "budget" if ledger.late else "complete",
            fits=ledger.fits,
            seconds=ledger.seconds,
            about={"seed": self.seed},
            notes=list(picks.notes),
            stopped_by=KeyboardInterrupt() if picks.partial else None,
        )
        describe_rows(result, picks, subject, split)
        if self.check and not picks.partial:
            runtime.keep(result)
            with checking(result):
                self._check(result, choices, picks, runtime)
        return result

    def _check(
        self, result: Selection, choices: list[_Choice], picks: Picks, runtime: Runtime
    ) -> None:
        selector, search, seconds = choices[-1].selector, choices[-1].search, self.budget.seconds
        if rehearsed := len(choices) > 1:
            search.ledger.started(runtime.watch, "rehearsal")
            picks = final(selector.picks(search), Picks(search.k))
            if picks.partial:  # a scorer took the Ctrl-C, and its rough picks would misjudge ours
                raise KeyboardInterrupt
        ledger = Ledger(replace(self.budget, seconds=seconds and seconds / 2))
        ledger.started(runtime.watch, "check").expected_work = check_cost(
            search, self.baseline
        ).work
        result.check, notes = check(search, picks, selector.name, self.baseline, ledger)
        result.check_fits, result.rehearsed = (
            ledger.fits + rehearsed * search.ledger.fits,
            rehearsed,
        )
        result.notes += notes
        if rehearsed:
            result.notes.append(
                f"Every row could be chosen, so none was left to test on. The check is of the same "
                f"selector choosing {search.k:,} of {search.n:,} rows, with the others held out."
            )


def _picked(choice: _Choice) -> Picks:
    """After Ctrl-C, the picks so far if there are any."""
    picks = Picks(choice.search.k)
    try:
        for latest in choice.selector.picks(choice.search):
            picks = latest
    except KeyboardInterrupt:
        if not picks.stages:
            raise
        return replace(picks, partial=True)
    return picks
