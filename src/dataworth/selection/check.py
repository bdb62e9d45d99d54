"""A selection beside the alternatives, each retrained and scored on rows that played no part."""

from dataclasses import replace
from typing import TypedDict

import numpy as np

from dataworth.arrays import Ints
from dataworth.budget import Cost, Ledger, Metered
from dataworth.errors import InputError
from dataworth.selection.base import Picks, Search
from dataworth.selection.scores import scores, typical_cost
from dataworth.valuation.base import Scorer, scorer_of

MIN_DRAWS, MAX_DRAWS, DRAWS_WORK = 5, 30, 5.0  # random subsets, within these modelled seconds
BASELINE_SHARE = 0.4  # what the top-k baseline may spend, relative to the selection's budget


class Line(TypedDict):
    subset: str
    rows: int
    fits: int  # that went into choosing it
    valid: float
    test: float | None
    spread: float | None  # the standard deviation between random subsets


def random_subsets(search: Search) -> list[Ints]:
    everyone = search.candidates()
    return [everyone.draw(search.k, search.rng) for _ in range(_draws(search))]


def check_cost(search: Search, baseline: Scorer | None) -> Cost:
    game, draws, each = search.game, _draws(search) + 2, typical_cost(search.game)
    ranked = search.ledger.part(BASELINE_SHARE).affordable(each) if baseline else 0
    plain = 2 * (draws * game.cost_of(search.k) + game.cost_of(search.n))
    return Cost(2 * draws + 2 + ranked, plain + ranked * each)


def check(
    search: Search, picks: Picks, name: str, baseline: Scorer | None, ledger: Ledger
) -> tuple[list[Line], list[str]]:
    """The lines, the selection's first, and notes. `ledger` pays, and not the search's."""
    fresh, test_game = replace(search, ledger=ledger), search.problem and search.problem.test_game

    def line(subset: str, rows: list[Ints], fits: int = 0) -> Line:
        valid, test = fresh.game(rows), Metered(test_game, ledger)(rows) if test_game else None
        spread = (valid if test is None else test).std(ddof=1).round(12) if rows[1:] else None
        means = float(valid.mean()), None if test is None else float(test.mean())
        return Line(
            subset=subset,
            rows=len(rows[0]),
            fits=fits,
            valid=means[0],
            test=means[1],
            spread=spread,
        )

    lines = [line(name, [picks.rows], search.ledger.fits), line("random", random_subsets(fresh))]
    notes = []
    if baseline:
        ranked = replace(fresh, ledger=ledger.part(BASELINE_SHARE))
        if search.problem and search.n > baseline.max_useful_players:  # it would be no rival
            baseline = scorer_of("knn_shapley", balanced=search.problem.metric.class_balanced)
        try:
            best = scores(ranked, baseline, parts=1).best(search.k, search.rng)
            lines.append(line(f"top-k by {baseline.name}", [best], ranked.ledger.fits))
        except InputError as refusal:  # which must not cost the selection
            notes.append(f"The top-k baseline was left out. {refusal}")
    if search.listable:
        lines.append(line("all rows", [np.arange(search.n)]))
    if (best_utility := search.optimum()) is not None:
        lines.append(
            Line(
                subset="optimum", rows=search.k, fits=0, valid=best_utility, test=None, spread=None
            )
        )
    return lines, notes


def _draws(search: Search) -> int:
    return int(np.clip(DRAWS_WORK / search.game.cost_of(search.k), MIN_DRAWS, MAX_DRAWS))
