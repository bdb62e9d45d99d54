"""Scores for the selectors that rank or sample by them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dataworth.arrays import Floats, Ints
from dataworth.budget import Cost
from dataworth.errors import InputError
from dataworth.games import Game, Restricted
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.candidates import Candidates
from dataworth.valuation.base import (
    DataScorer,
    GameScorer,
    Scorer,
    ScorerLike,
    Subject,
    scorer_of,
    settle,
)
from dataworth.valuation.driver import run

MIN_SCORER_FITS = 16  # that a sampling scorer is given by default, however dear they are
STEP_PRECISION = 0.15  # the error at which scores that are one step of a job rank as well as any
NOISE = "The scores are mostly noise: raise budget.fits or budget.seconds."


@dataclass(frozen=True)
class Scores:
    candidates: Candidates
    values: Floats
    notes: tuple[str, ...] = ()
    partial: bool = False  # Ctrl-C cut them short

    def best(self, k: int, rng: np.random.Generator) -> Ints:
        return self.candidates.best(self.values, k, rng)

    def behind(self, picks: Picks) -> Picks:
        """`picks`, with what there is to say of the scores that they rest on."""
        return replace(picks.noted(*self.notes), partial=self.partial)


@dataclass(frozen=True)
class ScoreSelector(Selector):
    """Works from the scores of `method`, or from `values` that the user already has."""

    method: ScorerLike
    values: ArrayLike | Path | None

    def __post_init__(self) -> None:
        scorer_of(self.method)  # a misspelt name is refused before any fit

    def scores(self, search: Search) -> Scores:
        if self.values is None:
            return scores(search, scorer_of(self.method))
        values = np.asarray(self.values)
        if values.shape != (search.n,) or values.dtype.kind not in "iuf":
            raise InputError(f"selector.values must hold one number for each of {search.n} rows.")
        return Scores(Candidates(np.arange(search.n)), values.astype(np.float64))

    def cost(self, search: Search) -> Cost:
        if self.values is not None:
            return Cost(0, 0)
        game, each = search.game, typical_cost(search.game)
        cap = search.ledger.budget.sampling_cap(game.cost_of(game.n // 2 + 1))
        length = _fixed_fits(scorer_of(self.method), game.n) or math.ldexp(1, min(game.n, 64))
        return search.capped(min(cap.fits, cap.work / each, length), each)


def typical_cost(game: Game) -> float:
    """Of one fit of a scorer, which draws small subsets more often than large ones."""
    return float(game.cost(np.ceil(np.geomspace(1, game.n, 16))).mean())


def scores(search: Search, scorer: Scorer, above: Picks | None = None, parts: int = 0) -> Scores:
    """The open players and their scores, in the game that is left above the chosen rows."""
    chosen = (above or Picks(search.k)).rows
    if (exact := search.exact_scores(scorer, chosen)) is not None:
        return Scores(search.candidates(chosen), exact)
    players = np.delete(search.everyone(f"selector.method={scorer.name}"), chosen)
    game = Restricted(search.game, players, chosen) if len(chosen) else search.game
    return replace(scores_in(search, game, scorer, parts), candidates=Candidates(players))


def scores_in(search: Search, game: Game, scorer: Scorer, parts: int) -> Scores:
    """Run a scorer on one of `parts` equal shares of what the search has left.

    With no `parts` the scorer is the whole search, and has the budget that value.py would.
    """
    ledger, budget, whole = search.ledger, search.ledger.budget, game is search.game
    if parts and (budget.fits or not _fixed_fits(scorer, game.n)):
        fits = max(
            ledger.affordable(typical_cost(game)) // parts, 1 if budget.fits else MIN_SCORER_FITS
        )
        budget = replace(budget, fits=fits, precision=STEP_PRECISION)
    if budget.seconds:
        budget = replace(budget, seconds=max(budget.seconds - ledger.seconds, 0.01) / (parts or 1))
    subject = Subject(search.problem if whole else None, game)  # rows cannot be read above a core
    scorer, notes = settle(scorer, subject, budget)
    if isinstance(scorer, DataScorer):
        budget = replace(budget, fits=ledger.budget.fits)
    outcome = run(scorer, subject, budget, int(search.rng.integers(2**31)), interruptible=not parts)
    estimate, partial = outcome.estimate, outcome.status == "partial"
    if partial and np.isnan(estimate.values).all():
        raise KeyboardInterrupt
    notes += [NOISE] * (whole and 1 < estimate.error < math.inf)
    return Scores(Candidates(np.arange(game.n)), estimate.values, tuple(notes), partial)


def _fixed_fits(scorer: Scorer, n: int) -> float | None:
    fits = scorer.fixed_fits(n) if isinstance(scorer, GameScorer) else None
    return None if fits is None or math.isnan(fits) else fits
