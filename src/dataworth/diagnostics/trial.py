"""A rehearsal of top-k, judged by validation rows that its scores never saw.

Curvature is nearly always 1 for a trained model, so it cannot tell good pools from bad. This can.
"""

from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.data.holdout import halves
from dataworth.selection.base import Picks, Search, final
from dataworth.selection.check import Check, random_subsets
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
    problem, sides = search.problem, [search, search]
    parts = problem and problem.data.valid and halves(problem.data.valid, rng)
    if problem and parts:
        sides = [replace(search, subject=problem.with_valid(rows)) for rows in parts]
    drawn, judged, picks, values = random_subsets(search, k, Check(search).draws), [], [], []
    for side, other in (sides, sides[::-1]):
        scored = scores(replace(side, ledger=ledger.part(SCORING)), scorer, parts=1)
        picks.append(scored.best(k, rng))
        values.append(scored.values)
        adaptive = final(
            Auto(passes=1).picks(replace(side, ledger=ledger.part(ADAPTING))), Picks(k)
        )
        judged.append(other.game([picks[-1], adaptive.rows, *drawn]))
    table = np.array(judged)
    return Trial(table[:, 0], table[:, 1], table[:, 2:], picks, values, bool(parts))
