"""KNN-Shapley (Jia et al.): exact Shapley values of a nearest-neighbour model, with no fits.

A validation row scores the share of its K nearest rows that have its label. For numbers it scores
R² of their mean, where a missing neighbour says the validation rows' mean.
"""

from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.budget import SAMPLING_BATCH_WORK, Ledger
from dataworth.data.blocks import BLOCKS, validation_blocks
from dataworth.problem import Problem
from dataworth.settings import Count
from dataworth.valuation.base import DataScorer, Meaning
from dataworth.valuation.deviations import Deviations
from dataworth.valuation.estimate import Estimate, Estimates

MIN_CHUNK_QUERIES = 16  # for one matrix product
MAX_KNN_WORK = 100.0  # modelled core-seconds, past which the validation rows are sampled


@dataclass(frozen=True)
class KnnShapley(DataScorer):
    """With `balanced`, each class of the validation rows counts alike."""

    neighbors: Count
    balanced: bool
    name = "knn_shapley"
    reads_features = True
    max_players = 5_000_000

    def meaning(self, problem: Problem) -> Meaning:
        metric = "balanced vote share" if self.balanced else "vote share"
        return Meaning("knn", metric if problem.data.n_classes else "r2")

    def stands_in(self, problem: Problem) -> bool:
        return True

    def estimates(self, problem: Problem, ledger: Ledger, rng: np.random.Generator) -> Estimates:
        from dataworth.training.threads import side_by_side
        from dataworth.valuation.on_data.knn_ranking import SLAB, Ranker

        data, budget, n = problem.data, ledger.budget, len(problem.data.pool)
        ranker = Ranker(data, self.neighbors)
        scored, fold, m = ranker.scored, ranker.fold, len(ranker.scored)
        by_class = fold * data.n_classes + scored.y if self.balanced and data.n_classes else fold
        stratum = np.unique(by_class, return_inverse=True)[1]
        # Each stratum counts alike, as each fold does in the mean of the folds' games.
        share = 1 / (np.bincount(stratum)[stratum] * (stratum.max() + 1))
        limit = m if budget.seconds else max(1000, MAX_KNN_WORK // ranker.cost)
        order = rng.permutation(m)[: int(limit)]
        blocks = validation_blocks(scored)
        order = order[np.argsort(blocks[order], kind="stable")]  # so that chunks stay large
        ledger.commit(np.inf, len(order) * ranker.cost)
        work = min(SAMPLING_BATCH_WORK, (budget.seconds or np.inf) / 25)
        step = max(4 * MIN_CHUNK_QUERIES, int(work / ranker.cost))
        totals, squares = np.zeros((BLOCKS, n)), np.zeros(n)
        for start in range(0, len(order), step):
            queries = order[start : start + step]
            chunks = _chunks(
                queries, stratum * BLOCKS + blocks, max(MIN_CHUNK_QUERIES, 8 * SLAB // n)
            )
            for chunk, sums in zip(chunks, side_by_side(ranker.sums, chunks), strict=True):
                totals[blocks[chunk[0]]] += share[chunk[0]] * sums[0]
                squares += share[chunk[0]] ** 2 * sums[1]
            ledger.charge(0, len(queries) * ranker.cost)
            done = order[: start + len(queries)]
            estimate = _estimate(totals.sum(0), squares, len(done), m, budget.precision is not None)
            masses = np.bincount(blocks[done], share[done], BLOCKS)
            yield replace(estimate, deviations=_deviations(totals, masses))


def _deviations(totals: Floats, masses: Array) -> Deviations | None:
    """From each block's (n,) sum, and the share of all validation rows that is in it."""
    if (count := np.count_nonzero(masses)) < 2:
        return None
    centred = totals - np.outer(masses / masses.sum(), totals.sum(0))
    return Deviations.exact(centred * np.sqrt(count / (count - 1) / masses.sum()))


def _chunks(queries: Ints, stratum: Ints, size: int) -> list[Ints]:
    """The queries of each stratum, `size` at a time."""
    strata = (np.sort(queries[stratum[queries] == k]) for k in np.unique(stratum[queries]))
    return [same[first : first + size] for same in strata for first in range(0, len(same), size)]


def _estimate(total: Floats, squares: Floats, done: int, m: int, may_stop: bool) -> Estimate:
    """The queries so far are a sample, without replacement, of the m validation rows."""
    if done == m:
        return Estimate.without_error(total)
    variance = np.maximum(squares - total**2 / done, 0) / (done - 1) * m * (m - done) / done
    note = f"Scored on {done:,} of the {m:,} validation rows: give budget.seconds for more."
    return Estimate(total * m / done, np.sqrt(variance), settled=may_stop, note=note)
