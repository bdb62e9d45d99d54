"""A rehearsal of top-k, judged by validation rows that its scores never saw.

Curvature is nearly always 1 for a trained model, so it cannot tell good pools from bad. This can.
"""

from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.data.duplicates import leaders
from dataworth.data.splits import with_entities
from dataworth.problem import Problem
from dataworth.selection.base import Picks, Search, final
from dataworth.selection.check import random_subsets
from dataworth.selection.scores import scores
from dataworth.selection.selectors.auto import Auto
from dataworth.valuation.base import Scorer

SCORING, ADAPTING = 0.33, 0.12  # shares of the budget for each of the two rehearsals


@dataclass(frozen=True)
class Trial:
    """Each array has an entry for each of two rehearsals."""

    topk: Floats
    adaptive: Floats
    random: Floats  # (2, draws), the same subsets in both
    picks: list[Ints]  # the top k
    values: list[Floats]
    held_out: bool  # false for an exact game, which judges its own scores


def rehearse(search: Search, scorer: Scorer) -> Trial:
    k, rng, ledger = search.k, search.rng, search.ledger
    halves = _halves(search.problem, rng) if search.problem else None
    sides = [replace(search, subject=half) for half in halves] if halves else [search, search]
    drawn, judged, picks, values = random_subsets(sides[0]), [], [], []
    for side, other in (sides, sides[::-1]):
        scored = scores(replace(side, ledger=ledger.part(SCORING)), scorer, parts=1)
        picks.append(scored.best(k, rng))
        values.append(scored.values)
        adaptive = final(
            Auto(passes=1).picks(replace(side, ledger=ledger.part(ADAPTING))), Picks(k)
        )
        judged.append(other.game([picks[-1], adaptive.rows, *drawn]))
    table = np.array(judged)
    return Trial(table[:, 0], table[:, 1], table[:, 2:], picks, values, halves is not None)


def _halves(problem: Problem, rng: np.random.Generator) -> list[Problem] | None:
    """The problem with each half of its validation rows. Copies and entities stay whole."""
    valid = problem.data.valid
    if valid is None:
        return None
    leader = with_entities(leaders(valid.X), valid.entities)
    firsts = rng.permutation(np.unique(leader))
    odd = np.isin(leader, firsts[np.argsort(valid.y[firsts], kind="stable")][::2])
    if not all(side.sum() >= 2 and valid[side].varied for side in (odd, ~odd)):
        return None
    return [problem.with_valid(valid[side]) for side in (odd, ~odd)]
