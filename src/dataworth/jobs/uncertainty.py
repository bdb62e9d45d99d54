"""What can be claimed of values: their intervals, and whether the model learns anything at all."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dataworth.budget import Budget
from dataworth.data.dataset import Dataset
from dataworth.errors import InputError
from dataworth.results.valuation import Valuation
from dataworth.valuation.base import Scorer, Subject
from dataworth.valuation.deviations import Deviations
from dataworth.valuation.driver import Outcome, run
from dataworth.valuation.estimate import Estimate
from dataworth.valuation.intervals import Intervals

SEED_SHARE = 1 / 8  # of a sampled run's fits, for a second run with another training seed
# Modelled core-seconds, and the share of the run's, that a further fit of all rows may take.
SMALL_CHECK_WORK, CHECK_SHARE = 0.5, 0.1
LEARNT = 0.05  # the chance that a model which learnt nothing is taken to beat a guess
UNMEASURED = (
    "How far other validation rows would move the values was not measured, so low and high are "
    "empty, and p_negative covers sampling alone."
)


def add_intervals(result: Valuation, players: Estimate, subject: Subject) -> None:
    """While `result` still has a line for each of the `players`."""
    claims = result.meaning.scale == "contribution"
    if claims and (players.deviations or subject.problem is None):
        result.extra = Intervals.around(players).columns() | result.extra
        return
    result.extra = {
        end: np.full(len(result.values), np.nan) for end in ("low", "high")
    } | result.extra
    if claims and result.status != "partial":
        result.notes.append(UNMEASURED)


def widen_intervals(
    result: Valuation, players: Estimate, seed: Deviations, rows: Dataset | None
) -> None:
    """By the training seed. If the players are a data set's `rows`, the result lists all of its."""
    columns = Intervals.around(players, seed).columns()
    result.extra |= {name: rows.listed(x) if rows else x for name, x in columns.items()}


@dataclass(frozen=True)
class Refits:
    """Further fits of the user's model, after a run of `scorer` that ended in `outcome`."""

    scorer: Scorer
    subject: Subject
    budget: Budget
    seed: int
    outcome: Outcome

    def against_guess(self) -> dict[str, float]:
        """The metric of all rows and of a guess, and whether the first is clearly the better."""
        game, everyone = self.subject.checked_game, np.arange(self.subject.n)
        allowed = max(SMALL_CHECK_WORK, CHECK_SHARE * self.outcome.work)
        if self.subject.game.cost_of(len(everyone)) > allowed and not self.subject.is_small:
            return {}
        guess, whole = game([everyone[:0], everyone])
        gain, *of_blocks = (whole - guess)[:, None]
        interval = Intervals.of(gain, 0 * gain, Deviations.exact(np.array(of_blocks)))
        learnt = interval.chance_below_zero()[0] <= LEARNT and gain[0] > 0
        facts = {"all_rows": whole[0], "guess": guess[0], "beats_guess": bool(learnt)}
        return facts if np.isfinite(of_blocks).all() else {}

    def with_other_seed(self) -> Estimate | None:
        """The values under another training seed, if that matters and the user's caps allow it."""
        problem, first = self.subject.problem, self.outcome.estimate
        assert problem is not None
        if first.across_seeds or (budget := self._left()) is None:
            return None
        if (reseeded := problem.reseeded()) is problem or self._ignores_seed(Subject(reseeded)):
            return None
        try:
            return run(self.scorer, Subject(reseeded), budget, self.seed + 1).estimate
        except InputError:  # the method needs more fits than that
            return None

    def _left(self) -> Budget | None:
        last, complete = self.outcome.curve[-1], self.outcome.estimate.complete
        share = 1 if complete else SEED_SHARE
        caps = (last.fits, self.budget.fits), (last.seconds, self.budget.seconds)
        if any((1 + share) * spent > (cap or math.inf) for spent, cap in caps):
            return None
        return replace(self.budget, fits=math.ceil(share * last.fits) or None, precision=0)

    def _ignores_seed(self, reseeded: Subject) -> bool:
        """Many estimators take a seed and draw nothing. Two fits show that."""
        n = self.subject.n
        if self.outcome.curve[-1].fits < 8:
            return False
        half = [np.sort(np.random.default_rng(0).permutation(n)[: (n + 1) // 2])]
        first, second = (subject.checked_game(half) for subject in (self.subject, reseeded))
        return bool(np.allclose(first, second, 0, 1e-9, equal_nan=True))


def seed_deviations(first: Estimate, second: Estimate) -> Deviations:
    noise = np.hypot(first.stderr, second.stderr)
    return Deviations((second.values - first.values)[None] / 2**0.5, noise[None] / 2**0.5)
