"""Selection and diagnosis on the closed-form games, from what they know without a single fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Ledger
from dataworth.data.dataset import Rows
from dataworth.diagnostics.structure import Structure, curvature
from dataworth.games import Game
from dataworth.games.closed_form import MAX_LISTED_PLAYERS, ClosedFormGame
from dataworth.games.coverage import Coverage
from dataworth.games.wrappers import Wrapper
from dataworth.papers.runs import Runs
from dataworth.selection.base import Search
from dataworth.selection.size import count_of
from dataworth.valuation.base import Scorer
from dataworth.valuation.on_games.loo import LeaveOneOut
from dataworth.valuation.on_games.shapley import Shapley


@dataclass(frozen=True, eq=False)
class ClosedFormSearch(Search):
    known: ClosedFormGame

    @cached_property
    def rows(self) -> Rows | None:
        points, labels = self.known.points(), self.known.players.labels
        if points is None:
            return None
        return Rows(points, np.zeros(self.n, int) if labels is None else labels)

    @property
    def listable(self) -> bool:
        return self.n <= MAX_LISTED_PLAYERS

    def optimum(self) -> float | None:
        return self.known.optimum(self.k)


@dataclass(frozen=True, eq=False)
class CoverageSearch(ClosedFormSearch):
    known: Coverage

    def candidates(self, chosen: Ints | None = None) -> Runs:
        return Runs.outside(self.known, np.arange(0) if chosen is None else chosen)

    def exact_scores(self, scorer: Scorer, chosen: Ints) -> Floats | None:
        forms: dict[type[Scorer], Callable[[Ints, Ints], Floats]] = {
            Shapley: self.known.shapley_values,
            LeaveOneOut: self.known.loo_values,
        }
        form = forms.get(type(scorer))
        return None if form is None else form(self.candidates(chosen).players, chosen)


class WithClosedForms(Wrapper):
    """A closed-form game, as selectors and diagnostics can make use of it."""

    inner: ClosedFormGame

    def search(self, k: float, rng: np.random.Generator, ledger: Ledger) -> Search:
        """A game that was built for one k takes that in place of a share."""
        game = self.inner
        size = game.k if game.k and isinstance(k, float) and 0 < k <= 1 else count_of(k, game.n)
        if isinstance(game, Coverage):
            return CoverageSearch(self, size, rng, ledger, game)
        return ClosedFormSearch(self, size, rng, ledger, game)

    def structure(self) -> Structure | None:
        return coverage_structure(self.inner) if isinstance(self.inner, Coverage) else None


def with_closed_forms(game: Game) -> Game:
    return WithClosedForms(game) if isinstance(game, ClosedFormGame) else game


def coverage_structure(game: Coverage) -> Structure:
    firsts = game.edges[:-1]
    alone, last = game.own + game.weight * (game.need == 1), game.loo_values(firsts, firsts[:0])
    spikes = game.weight[(game.need >= 2) & (game.need <= game.size)]
    return Structure(curvature(alone, last, 0), float(spikes.max(initial=0)), 0.0, 0.0, True)
