"""A rehearsal of top-k, judged by validation rows that its scores never saw.

Curvature is nearly always 1 for a trained model, so it cannot tell good pools from bad. This can.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.data.duplicates import leaders
from dataworth.games import Game
from dataworth.selection.selectors.auto import auto
from dataworth.selection.check import draws_for
from dataworth.selection.meter import Meter
from dataworth.selection.scores import scores
from dataworth.selection.base import Search, top
from dataworth.training.problem import Problem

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


def rehearse(
    subject: Problem | Game, k: int, method: Any, meter: Meter, rng: np.random.Generator
) -> Trial:
    halves = _halves(subject, rng) if isinstance(subject, Problem) else None
    sides = [Search(half, k, rng, meter) for half in halves or (subject, subject)]
    everyone = sides[0].open()
    drawn = [everyone.draw(k, rng) for _ in range(draws_for(sides[0]))]
    judged, picks, values = [], [], []
    for own, other in (sides, sides[::-1]):
        runs, found = scores(replace(own, meter=meter.part(SCORING)), method, parts=1)
        picks.append(top(runs, found, k, rng))
        values.append(found)
        adaptive = replace(own, meter=meter.part(ADAPTING), stages={})
        auto(adaptive, passes=1)
        judged.append(other.game([picks[-1], adaptive.chosen, *drawn]))
    table = np.array(judged)
    return Trial(table[:, 0], table[:, 1], table[:, 2:], picks, values, halves is not None)


def _halves(problem: Problem, rng: np.random.Generator) -> list[Problem] | None:
    """The problem with each half of its validation rows. Copies stay on one side."""
    valid = problem.data.valid
    if valid is None:
        return None
    leader = leaders(valid.X)
    firsts = rng.permutation(np.unique(leader))
    odd = np.isin(leader, firsts[np.argsort(valid.y[firsts], kind="stable")][::2])
    if not all(side.sum() >= 2 and np.ptp(valid.y[side]) for side in (odd, ~odd)):
        return None
    return [problem.with_valid(valid[side]) for side in (odd, ~odd)]
