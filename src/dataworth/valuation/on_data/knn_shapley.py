"""KNN-Shapley (Jia et al.): exact Shapley values of a nearest-neighbour model, with no fits.

A validation row scores the share of its K nearest rows that have its label. For numbers it scores
R² of their mean, where a missing neighbour says the validation rows' mean.
"""

import numpy as np

from dataworth.data.splits import folds
from dataworth.settings import Count
from dataworth.budget import BATCH_WORK, Metered
from dataworth.valuation.estimate import Estimate, Estimates
from dataworth.valuation.posed import problem_of
from dataworth.valuation.scope import Scope

CHUNK = 16  # queries for one matrix product, at least
MOST_WORK = 100.0  # modelled core-seconds, past which the validation rows are sampled


@Scope(5_000_000, "rows")
def knn_shapley(
    game: Metered, rng: np.random.Generator, neighbors: Count, balanced: bool
) -> Estimates:
    from dataworth.training.threads import side_by_side
    from dataworth.valuation.on_data.knn_ranking import SLAB, Ranker

    data = problem_of(game).data
    scored = data.valid or data.pool
    fold = np.zeros(len(scored), np.int64) if data.valid else folds(data)
    # Each fold counts alike, as in the mean of the folds' games, and if `balanced` each class too.
    by_class = fold * data.n_classes + scored.y if balanced and data.n_classes else fold
    stratum = np.unique(by_class, return_inverse=True)[1]
    share = 1 / (np.bincount(stratum)[stratum] * (stratum.max() + 1))
    ranker, m = Ranker(data, fold, neighbors), len(scored)
    cost = ranker.cost
    limit = m if game.allowance.budget.seconds else max(1000, MOST_WORK // cost)
    order = rng.permutation(m)[: int(limit)]
    game.commit(np.inf, len(order) * cost)
    work = min(BATCH_WORK, (game.allowance.budget.seconds or np.inf) / 25)
    step, (total, squares) = max(4 * CHUNK, int(work / cost)), np.zeros((2, game.n))
    for start in range(0, len(order), step):
        queries = order[start : start + step]
        chunk = max(CHUNK, 8 * SLAB // game.n)
        chunks = [
            same[first : first + chunk]
            for same in (
                np.sort(queries[stratum[queries] == k]) for k in np.unique(stratum[queries])
            )
            for first in range(0, len(same), chunk)
        ]
        for which, sums in zip(chunks, side_by_side(ranker.sums, chunks), strict=True):
            total += share[which[0]] * sums[0]
            squares += share[which[0]] ** 2 * sums[1]
        game.work += len(queries) * cost
        if (done := start + len(queries)) == m:
            yield Estimate.known(total)
            return
        # The queries so far are a sample, without replacement, of the validation rows.
        variance = np.maximum(squares - total**2 / done, 0) / (done - 1) * m * (m - done) / done
        note = f"Scored on {done:,} of the {m:,} validation rows: give budget.seconds for more."
        asked = game.allowance.budget.precision is not None
        yield Estimate(total * m / done, np.sqrt(variance), settled=asked, note=note)
