"""Which action, and how much of it. Every change is rated on rows that did not aim it.

The choice is made once from all folds, to act on, and again without each fold, for that fold to
judge. So a lucky winner among many candidates gains nothing in the verdict.

Among near equals, the winner on the other folds tends to be the loser on this one, which makes a
verdict erratic. So each fold judges several winners, each from a random half of the others' rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Ledger
from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence
from dataworth.cleaning.panel import Panel

DRAWS = 6  # of those halves
PATIENCE = 3  # steps without a new best, after which an action is given up
THRIFT = 0.2  # changing every row must gain this much more than changing none, to be preferred
LEAD = 1.5  # standard errors, by which a change must beat the default action


@dataclass(frozen=True, eq=False)
class Candidate:
    """`merits` has one for each of the search's views."""

    action: Action
    step: int
    changes: list[Change]  # each fold's, for as long as some view prefers it
    share: float  # of the rows that they change
    merits: Floats  # -inf in a view that had given the action up
    score: float  # the plain metric on all folds


class Search:
    def __init__(self, panel: Panel, ledger: Ledger) -> None:
        self.panel, self.ledger, self.candidates = panel, ledger, list[Candidate]()
        needs = panel.metric.needs
        self.models = panel.predictions("scores" if needs == "labels" else needs)
        rng, count = np.random.default_rng(0), len(panel.folds)
        others = [np.flatnonzero(panel.fold_of != k) for k in range(count)]
        halves = [
            half
            for rows in others
            for _ in range(DRAWS // 2)
            for half in np.array_split(rng.permutation(rows), 2)
        ]
        self.views = [*others, np.arange(len(panel.rows)), *halves]  # rows to rate changes on
        # A half gives an action up when the rows that it is drawn from do.
        self.parents = np.append(np.arange(count + 1), np.repeat(np.arange(count), DRAWS))
        pools = [fold.evidence.problem.data.pool for fold in panel.folds]
        self.default: Floats | None = None  # that action's rating in each view
        self.base, self.before = self._rate([Change.none(pool.y) for pool in pools])

    def explore(self, action: Action, steps: int) -> None:
        """Step all folds together, for as long as any view has hope and there is time."""
        paths = [_path(action, fold.evidence) for fold in self.panel.folds]
        best, waited = np.full(len(self.views), -np.inf), np.zeros(len(self.views), np.int64)
        for step in range(steps):
            if (waited >= PATIENCE).all() or (self.candidates and self.ledger.late):
                return
            changes = [next(path) for path in paths]
            rated, score = self._rate(changes)
            gains = np.where(waited < PATIENCE, np.nan_to_num(rated - self.base), np.nan)
            share = float(np.mean([change.count / len(change.y) for change in changes]))
            self.default = rated if action.is_default else self.default
            merits = gains - THRIFT * share * abs(gains) - LEAD * self._stderr(rated)
            # A candidate that changes nothing is the last resort.
            merits = np.where(np.isnan(merits) | (share == 0), -np.inf, merits)
            self.candidates.append(Candidate(action, step, changes, share, merits, score))
            for beaten in set(self.candidates) - set(self._winners()):
                beaten.changes.clear()
            # Only a loss counts against it: the first small steps may change no prediction.
            waited = np.where(gains >= best, 0, waited + 1)[self.parents]
            best = np.fmax(best, gains)

    @property
    def choice(self) -> Candidate:
        return self._winners()[len(self.panel.folds)]

    @property
    def draws(self) -> list[list[Candidate]]:
        """(DRAWS, folds) winners, each chosen without its fold."""
        winners = self._winners()[len(self.panel.folds) + 1 :]
        return [winners[draw::DRAWS] for draw in range(DRAWS)]

    def _winners(self) -> list[Candidate]:
        """The best in each view."""
        merits = np.array([candidate.merits for candidate in self.candidates])
        return [self.candidates[place] for place in merits.argmax(0)]

    def _stderr(self, rated: Floats) -> Floats | float:
        """Of the lead over the default in each view, from its spread among the halves."""
        if self.default is None:
            return 0.0
        sizes, halves = np.array(list(map(len, self.views))), slice(len(self.panel.folds) + 1, None)
        size, leads = sizes[halves].mean(), np.nan_to_num(rated - self.default)[halves]
        return np.sqrt(leads.var() * size / (1 - size / len(self.panel.rows)) / sizes)

    def _rate(self, changes: Sequence[Change]) -> tuple[Floats, float]:
        pairs = zip(self.models, changes, strict=True)
        outputs = [models.after(change) for models, change in pairs]
        pooled = self.panel.pooled(outputs)
        blurred = self.panel.blurred(pooled) if self.panel.moves_in_steps else pooled[None]
        rated = [self._mean_score(blurred, view) for view in self.views]
        return np.array(rated), float(self.panel.score(pooled[None])[0])

    def _mean_score(self, outputs: Floats, view: Ints) -> float:
        varied = not self.panel.metric.needs_targets or np.ptp(self.panel.rows.y[view])
        return float(self.panel.score(outputs, view).mean()) if varied else 0.0


def carried_out(choice: Candidate, evidence: Evidence) -> Change:
    """The same action and step, with all the evidence."""
    return next(islice(_path(choice.action, evidence), choice.step, None))


def _path(action: Action, evidence: Evidence) -> Iterator[Change]:
    """Without end: where a fold has fewer steps than the whole, its last one stands."""
    data = evidence.problem.data
    change = Change.none(data.pool.y)
    for change in action.changes(evidence) if action.steps(evidence) else ():
        yield (change := change.sparing_classes(data.pool.y) if data.n_classes else change)
    while True:
        yield change
