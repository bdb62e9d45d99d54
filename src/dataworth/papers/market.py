"""Appendix F of the distributional paper: does a seller's quote match the buyer's own valuation?

The buyer holds some rows and acquires as many more. The seller prices those by distributional
Shapley on the other rows of the pool. After the sale, the buyer values all its rows by TMC-Shapley.
"""

import numpy as np
from scipy.stats import spearmanr
from tqdm.auto import trange

from dataworth.arrays import Floats, Ints
from dataworth.budget import Budget
from dataworth.errors import InputError
from dataworth.evaluation.curves import by_value
from dataworth.games import Game, Restricted
from dataworth.jobs.value import ValueRequest
from dataworth.problem import Problem
from dataworth.results.experiments import Experiment
from dataworth.settings import Count
from dataworth.valuation.base import scorer_of

STEPS = 10
RANDOMS = 5


def market(problem: Problem, rows: Count, trials: Count, rounds: Count, fits: Count) -> Experiment:
    """`rounds` is the seller's budget for one sale, and `fits` the buyer's."""
    game, test, seed = problem.game, problem.test_game, problem.config.seed
    if test is None or game.n < 3 * rows:
        raise InputError(f"The pricing study needs test rows, and a pool of {3 * rows} or more.")
    result, gains = Experiment(notes=list(problem.data.notes)), []
    counts = np.unique(np.linspace(0, rows, STEPS + 1).astype(np.int64))
    for trial in trange(trials, desc="sales"):
        rng = np.random.default_rng([seed, trial])
        held, sold, stock = np.split(rng.permutation(game.n), [rows, 2 * rows])
        options = {"horizon": 2 * rows, "pool": stock, "rows": sold, "rounds": rounds}
        seller, draw = scorer_of("distributional", **options), int(rng.integers(2**31))
        quoted = ValueRequest(seller, Budget(precision=0), draw).values(game)
        buyer = ValueRequest(scorer_of("tmc"), Budget(fits, precision=0), draw)
        felt = buyer.values(Restricted(game, np.append(sold, held)))
        prices, worths = quoted.values[sold], felt.values[:rows]
        orders = [by_value(prices, rng), by_value(worths, rng)]
        orders += [rng.permutation(rows) for _ in range(RANDOMS)]
        lines = _gains(test, held, [sold[order] for order in orders], counts)
        gains.append([lines[0], lines[1], lines[2:].mean(0)])
        result.figures.append(
            {
                "sale": trial,
                "Spearman": float(spearmanr(prices, worths)[0]),
                "seller's total": prices.sum(),
                "buyer's total": worths.sum(),
                "gap, %": 100 * abs(prices.sum() / worths.sum() - 1),
                "seller's relative error": quoted.error,
                "buyer's relative error": felt.error,
            }
        )
    title = f"{problem.data.name}, {problem.learner_name}"
    labels = {"xlabel": "rows added", "ylabel": f"change in test {problem.metric.name}"}
    names = ("by the seller's price", "by the buyer's TMC-Shapley", "random")
    for name, own in zip(names, np.swapaxes(gains, 0, 1), strict=True):
        stderr = own.std(0, ddof=1) / trials**0.5 if trials > 1 else np.nan
        result.add(title, name, counts, own.mean(0), stderr, **labels)
    agreement, gap = (
        np.mean([row[key] for row in result.figures]) for key in ("Spearman", "gap, %")
    )
    result.answer = (
        f"Prices agree with the buyer's values at a Spearman correlation of {agreement:.2f}, "
        f"and their totals differ by {gap:.0f}%."
    )
    return result


def _gains(test: Game, held: Ints, orders: list[Ints], counts: Ints) -> Floats:
    """(orders, counts) changes in utility as rows join those that are held."""
    utilities = test([np.append(held, order[:count]) for order in orders for count in counts])
    return utilities.reshape(len(orders), -1) - utilities[0]
