"""One change and no search, for a learner whose fits take minutes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dataworth.budget import Budget, Cost
from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence
from dataworth.cleaning.panel import Panel, cross_fitted, on_test_rows
from dataworth.cleaning.search import step_of
from dataworth.data.dataset import Rows
from dataworth.data.splits import distinct_rows
from dataworth.errors import InputError
from dataworth.valuation.base import Subject, scorer_of
from dataworth.valuation.driver import run
from dataworth.valuation.on_data.influence import reading_cost

# Half of the rows that have no bearing on the clean ones are a little below 0. A row is dropped at
# this multiple of the median negative value, or at this value if that comes first.
NOISE_MULTIPLE, CLEAR_HARM = 5.0, -5e-6


class DropOpposed(Action):
    name, words = "effects", "dropping harmful rows"

    def steps(self, evidence: Evidence) -> int:
        return int(evidence.has_clean_rows)

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        values = run(scorer_of("influence"), Subject(evidence.problem), Budget(), 0).estimate.values
        fits, work = self.cost(evidence)
        evidence.ledger.charge(int(fits), work)
        typical = np.median(values[values < 0]) if (values < 0).any() else 0.0
        rows = np.argsort(values, kind="stable")[
            : np.sum(values < max(NOISE_MULTIPLE * typical, CLEAR_HARM))
        ]
        yield Change.none(evidence.problem.data.pool.y).dropping(
            rows, "its gradient opposes those of the clean rows"
        )

    def cost(self, evidence: Evidence) -> Cost:
        return reading_cost(evidence.problem)


@dataclass(frozen=True)
class Single:
    """The middle step of one action. The `panel` has one fold, whose judges did not aim it."""

    action: Action
    evidence: Evidence
    panel: Panel

    @classmethod
    def of(cls, evidence: Evidence, actions: Sequence[Action], test: Rows | None) -> "Single":
        problem = evidence.problem
        if problem.data.has_labels:
            suited = [x for x in actions if x.reads_suspects and not x.reads_effects]
        else:
            suited = [DropOpposed()] * any(action.name == DropOpposed.name for action in actions)
        if not suited or not suited[0].steps(evidence):
            raise InputError(
                f"learner={problem.learner_name} is cleaned by one action: for labels name repair, "
                "suspects or relabel, and for responses name effects and give data.valid_path."
            )
        return cls(suited[0], evidence, _panel(evidence, test))

    def proposed(self) -> Change:
        return self._by(self.panel.folds[0].evidence)

    def carried_out(self, proposed: Change) -> Change:
        """The very change that was judged, unless that was of some of the rows."""
        return self._by(self.evidence) if self.panel.role == "training" else proposed

    @property
    def cost(self) -> Cost:
        problem, aimed = self.evidence.problem, self.panel.folds[0].evidence
        proposal = aimed.suspects_cost if self.action.reads_suspects else self.action.cost(aimed)
        fit = problem.trainer.cost(np.array([len(aimed.problem.data.pool)]), len(self.panel.rows))
        fits, proposals = 3 * problem.config.repeats, 1 + (self.panel.role == "training")
        return Cost(proposals * proposal.fits + fits, proposals * proposal.work + fits * fit[0])

    def _by(self, evidence: Evidence) -> Change:
        return step_of(self.action, self.action.steps(evidence) // 2, evidence)


def _panel(evidence: Evidence, test: Rows | None) -> Panel:
    problem, valid = evidence.problem, evidence.problem.data.valid
    if test is not None:
        return on_test_rows(evidence, test)
    if valid is None:
        folds = cross_fitted(evidence)
        return replace(folds, folds=folds.folds[:1])
    if problem.data.has_labels:  # wrong labels are found without clean rows, so all can judge
        return on_test_rows(evidence.unaided or evidence, valid, "validation")
    kind = distinct_rows(valid.X)[1]
    judges = np.random.default_rng(0).permutation(kind.max() + 1)[kind] % 2 == 0
    aimed = replace(evidence, problem=problem.with_valid(valid[~judges]))
    return on_test_rows(aimed, valid[judges], "validation")
