"""A selection beside the alternatives, each retrained and scored on rows that steered nothing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dataworth import catalog
from dataworth.arrays import Ints
from dataworth.errors import InputError
from dataworth.games.coverage import LISTED
from dataworth.selection.meter import Meter, cost_of
from dataworth.selection.scores import scores
from dataworth.selection.base import Search, top
from dataworth.valuation.auto import HOPELESS, scaling

DRAWS, FEWEST_DRAWS, DRAWS_WORK = 30, 5, 5.0  # random subsets, within these modelled seconds
BASELINE_SHARE = 0.4  # what the top-k baseline may spend, relative to the selection's budget


@dataclass(frozen=True)
class Line:
    """`spread` is the standard deviation between random subsets. `fits` went into choosing."""

    subset: str
    rows: int
    fits: int
    valid: float
    test: float | None = None
    spread: float | None = None


def draws_for(search: Search) -> int:
    return int(np.clip(DRAWS_WORK / cost_of(search.game, search.k), FEWEST_DRAWS, DRAWS))


def check(search: Search, name: str, baseline: Any, meter: Meter) -> list[Line]:
    """The selection first. `meter` pays for the check, apart from the selection's own."""
    fresh = replace(search, stages={}, notes=[], meter=meter)
    game, held = fresh.game, search.problem and search.problem.test_game
    test = meter.counting(held) if held else None

    def line(subset: str, rows: list[Ints], fits: int) -> Line:
        valid = game(rows)
        tested = test(rows) if test else None
        spread = (valid if tested is None else tested).std(ddof=1).round(12) if rows[1:] else None
        mean = None if tested is None else float(tested.mean())
        return Line(subset, len(rows[0]), fits, float(valid.mean()), mean, spread)

    everyone = fresh.open()
    drawn = [everyone.draw(search.k, search.rng) for _ in range(draws_for(search))]
    lines = [line(name, [search.chosen], search.meter.fits), line("random", drawn, 0)]
    if name != "topk" and baseline is not None:
        ranked = replace(fresh, meter=meter.part(BASELINE_SHARE))
        if baseline == "shapley" and search.problem and search.n > HOPELESS:
            # Shapley values of so many rows would be noise, and no rival.
            baseline = scaling(search.problem, meter.budget)
        try:
            best = top(*scores(ranked, baseline, parts=1), search.k, search.rng)
            lines.append(line(f"top-k by {catalog.name_of(baseline)}", [best], ranked.meter.fits))
        except InputError as refusal:  # which must not cost the selection
            search.notes.append(f"The top-k baseline was left out. {refusal}")
    if search.n <= LISTED or not search.known:
        lines.append(line("all rows", [np.arange(search.n)], 0))
    if search.known and (optimum := search.known.optimum(search.k)) is not None:
        lines.append(Line("optimum", search.k, 0, optimum))
    return lines
