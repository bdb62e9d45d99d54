"""What a selector expects to spend, from the cost model alone. Each figure is an upper estimate."""

import math
from typing import Any

from dataworth.catalog import Choice
from dataworth.selection.check import BASELINE_SHARE, draws_for
from dataworth.selection.selectors.exhaustive import subsets_to_try
from dataworth.selection.selectors.greedy import lookahead, sample_size
from dataworth.selection.meter import Cost, cost_of
from dataworth.selection.selectors.pipeline import rounds_for
from dataworth.selection.scores import typical_cost
from dataworth.selection.base import Search


def selection_cost(search: Search, selector: Choice) -> Cost:
    if (
        selector.name in ("random", "facility", "kcenter")
        or selector.options.get("values") is not None
    ):
        return Cost(0, 0)  # before a trainer is prepared, which these never need
    n, k, game, meter, options = search.n, search.k, search.game, search.meter, selector.options
    each = cost_of(game, k)
    match selector.name:
        case "topk" | "pps":
            each = typical_cost(game)
            fits = _scorer_fits(search, options, each)
        case "greedy" | "random_greedy":
            stochastic = options.get("form") == "stochastic"
            each = cost_of(game, 0.7 * k)
            fits = k * min(
                n - k / 2 + 1, sample_size(search, options["epsilon"] if stochastic else 0)
            )
        case "double_greedy":
            ahead = lookahead(search)
            each, fits = cost_of(game, n / 2), 2 + 2 * math.ceil(n / ahead) * (2**ahead - 1)
        case "exhaustive":
            fits = subsets_to_try(n, k, options["at_most"])
        case "pipeline":
            fits = min(
                options["score"] * rounds_for(k, options["rounds"]) * n, meter.affordable(each)
            )
        case _:
            fits = min((options.get("passes", 1) + 1) * k * n, meter.affordable(each))
    fits = min(fits, meter.allowed(each))
    return Cost(fits, fits * each)


def check_cost(search: Search, selector: Choice, baseline: Any) -> Cost:
    game, draws = search.game, draws_for(search) + 2
    ranked = search.meter.part(BASELINE_SHARE).affordable(typical_cost(game))
    ranked *= baseline is not None and selector.name != "topk"
    plain = 2 * (draws * cost_of(game, search.k) + cost_of(game, search.n))
    return Cost(2 * draws + 2 + ranked, plain + ranked * typical_cost(game))


def _scorer_fits(search: Search, options: dict[str, Any], each: float) -> float:
    if options.get("rule") == "residual":
        return search.meter.affordable(each)
    allowance = search.meter.budget.allowance(search.game)
    whole = search.n + 1 if options["method"] == "loo" else math.ldexp(1, min(search.n, 64))
    return min(allowance.fits, allowance.work / each, whole)
