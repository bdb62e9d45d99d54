"""The default selector: the best subset that the budget affords.

A cover of the trusted, distinct rows comes first. Exchanges then improve it for as long as fits
are left, so there are k rows to give at any moment.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Ints
from dataworth.budget import Budget, Cost, Ledger, Metered
from dataworth.data.neighbours import sample
from dataworth.learners.linear import LinearModel
from dataworth.problem import Problem
from dataworth.selection.base import Picks, Search, Selector, final
from dataworth.selection.steps import (
    MIN_RIVALS,
    add_greedily,
    exchange,
    initial_cover,
)
from dataworth.selection.surrogate import surrogate_objective
from dataworth.selection.trust import trusted
from dataworth.settings import Natural

RANDOM_RIVALS = 4  # random subsets that a large cover is held against


@dataclass(frozen=True)
class Auto(Selector):
    """`passes` is the most times that each chosen row is offered for exchange."""

    passes: Natural
    name = "auto"

    def cost(self, search: Search) -> Cost:
        each, most = search.game.cost_of(search.k), (self.passes + 1) * search.k * search.n
        return search.capped(min(most, search.ledger.affordable(each)), each)

    def picks(self, search: Search) -> Iterator[Picks]:
        return self._on_data(search, search.problem) if search.problem else self._on_game(search)

    def _on_data(self, search: Search, problem: Problem) -> Iterator[Picks]:
        k, distinct, everyone = search.k, problem.copies.distinct, np.arange(search.n)
        good, picks = trusted(search, distinct), Picks(k, copies=problem.copies)
        yield (picks := initial_cover(search, picks, [good, distinct, everyone], "core", k))
        # When most distinct rows must be taken, a good row's copy can beat a bad row.
        among = distinct if len(distinct) > 1.25 * k else everyone
        if problem.data.valid is None:  # folds have wrong labels too, which would vote theirs in
            among = good
        game = Metered(surrogate_objective(problem, good, k, search.rng).game, search.ledger)
        fits = search.ledger.affordable(game.cost_of(k))
        if fits < MIN_RIVALS * k * self.passes and not isinstance(problem.learner, LinearModel):
            yield (picks := self._with_linear_proxy(search, problem, picks, good, among))
            game = game if fits > 4 * MIN_RIVALS else search.game  # which has fewer rows to score
        elif 100 < fits < MIN_RIVALS * k:
            yield (picks := _or_random(search, picks, among))
        yield from exchange(search, picks, game, among, self.passes)

    def _on_game(self, search: Search) -> Iterator[Picks]:
        """With no features to cover, greedy makes the start, with half of the fits."""
        k, fits = search.k, search.ledger.affordable(search.game.cost_of(search.k))
        if fits < 4 * k:
            yield (picks := Picks(k).added(search.candidates().draw(k, search.rng), "random"))
        else:
            picks = yield from add_greedily(search, Picks(k), fits // (2 * k))
        yield from exchange(search, picks, search.game, None, self.passes)

    def _with_linear_proxy(
        self, search: Search, problem: Problem, picks: Picks, good: Ints, among: Ints
    ) -> Picks:
        """Where fits are dear, let a linear model search, and the learner pick among a few sets."""
        k, rng, rows, seconds = search.k, search.rng, search.rows, search.ledger.budget.seconds
        count = min(search.ledger.affordable(search.game.cost_of(k)) // 3, 40)
        if count < 2 or rows is None or not problem.data.has_labels:
            return picks
        proxy = replace(search, ledger=Ledger(Budget(seconds=seconds and seconds / 5)))
        stand_in = problem.with_learner("auto")
        stand_in = stand_in.with_data(
            replace(stand_in.data, pool=stand_in.data.pool.with_mean_weight_one())
        )
        linear = Metered(surrogate_objective(stand_in, good, k, rng).game, proxy.ledger)
        searched = final(exchange(proxy, picks, linear, among, self.passes), picks)
        rivals = [picks, picks.replaced_by(searched.rows, "proxy")]
        shares = Counter(rows.y[picks.rows].tolist())
        for _ in range(count - 2 if len(good) > k else 0):
            drawn = np.concatenate(
                [sample(good[rows.y[good] == y], n, rng) for y, n in shares.items()]
            )
            if len(drawn) == k:
                rivals.append(picks.replaced_by(drawn, "random"))
        return rivals[search.game([rival.rows for rival in rivals]).argmax()]


def _or_random(search: Search, picks: Picks, among: Ints) -> Picks:
    """A large cover can misstate the data's density, and too few exchanges are left to mend it."""
    drawn = [sample(among, search.k, search.rng) for _ in range(RANDOM_RIVALS)]
    cover, *others = search.game([picks.rows, *drawn])
    labels = search.game.players.labels
    every_class = labels is None or set(labels[drawn[0]]) == set(labels[among])
    better = every_class and len(drawn[0]) == search.k and np.mean(others) > cover
    return picks.replaced_by(drawn[0], "random") if better else picks
