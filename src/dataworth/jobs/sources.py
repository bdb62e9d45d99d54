"""From a scorer's values to the user's sources, with what a buyer of them should know."""

from dataclasses import replace

import numpy as np

from dataworth.arrays import Floats
from dataworth.data.dataset import Dataset
from dataworth.games.wrappers import factorize
from dataworth.problem import Problem
from dataworth.results.valuation import Valuation
from dataworth.valuation.base import DataScorer, Scorer, Subject
from dataworth.valuation.deviations import Deviations
from dataworth.valuation.estimate import Estimate
from dataworth.valuation.intervals import Intervals, beyond_chance

MIN_LOO_FITS = 4  # that the run made for each source, so that one more each is cheap beside it
ALIKE = 0.1  # of the typical value: by less, sources of one kind differ through their rows alone
MAX_COMPARED_ROWS, MAX_COMPARED_SOURCES, MAX_NAMED = 500_000, 2000, 3  # in looking for copies
# Like sources share a few rows by chance. Copying shows as this many times the share within one.
COPIED_EXCESS, MIN_COPIED_SHARE = 3.0, 0.02


def by_source(estimate: Estimate, data: Dataset, scorer: Scorer) -> Estimate:
    """A scorer that knows only rows has its values pooled."""
    if not isinstance(scorer, DataScorer):
        return estimate
    source = factorize(np.asarray(data.groups))[1]
    sizes = np.bincount(source)

    def pooled(column: Floats) -> Floats:
        return np.bincount(source, column) / (1 if scorer.additive else sizes)

    # Rows share their samples. Unless that is known, errors add as if they moved together.
    errors = estimate.stderr[None] if estimate.errors is None else estimate.errors
    errors, wrong = np.array(list(map(pooled, errors))), estimate.columns.get("p_wrong")
    return replace(
        estimate,
        values=pooled(estimate.values),
        stderr=np.linalg.norm(errors, axis=0),
        errors=errors,
        deviations=estimate.deviations and estimate.deviations.mapped(pooled),
        columns={} if wrong is None else {"share_wrong": np.bincount(source, wrong) / sizes},
        facts={name: fact for name, fact in estimate.facts.items() if name != "review"},
    )


def list_sources(result: Valuation, data: Dataset, scorer: Scorer) -> None:
    """Their names, their sizes, and their shares of the total where values add up to a gain."""
    names, source = factorize(np.asarray(data.groups))
    if isinstance(scorer, DataScorer):
        pooling = "sum" if scorer.additive else "mean"
        result.notes.append(f"A source has the {pooling} of its rows' values.")
    result.ids, result.labels = names, np.full(len(names), "")
    result.extra["rows"], result.about["grouped"] = np.bincount(source), True
    if scorer.efficient and (total := np.nansum(result.values)) > 0:
        result.extra["share"] = result.values / total


def count_unlike(result: Valuation, estimate: Estimate, seed: Deviations | None) -> None:
    """How many sources differ from the average one by more than chance and `ALIKE`."""
    if estimate.deviations is None or np.isfinite(result.values).sum() < 2:
        return
    known = np.isfinite(result.values)

    def centred(column: Floats) -> Floats:
        return column - column[known].mean()

    rows, seed = estimate.deviations.mapped(centred), seed and seed.mapped(centred)
    gaps = Intervals.of(abs(centred(result.values)), result.stderr, rows, seed)
    excess = replace(gaps, values=gaps.values - ALIKE * abs(result.values[known]).mean())
    confidence = np.where(excess.values > 0, 1 - excess.chance_below_zero(), 0)
    result.facts["unlike_sources"] = int(beyond_chance(confidence[known]).sum())


def add_leave_one_out(result: Valuation, subject: Subject) -> None:
    """What the model of all sources loses without each, which is near 0 for one that is copied."""
    n = subject.n
    if subject.is_small or result.fits >= MIN_LOO_FITS * n:
        utilities = subject.checked_game(np.arange(n) != np.arange(-1, n)[:, None])[:, 0]
        result.extra["leave_one_out"] = utilities[0] - utilities[1:]


def add_copies(result: Valuation, problem: Problem) -> None:
    """For each source, the other that has most of its rows too, if more than chance gives."""
    if len(problem.data.pool) > MAX_COMPARED_ROWS or len(result.ids) > MAX_COMPARED_SOURCES:
        return
    from scipy.sparse import csr_array

    names, source = factorize(np.asarray(problem.data.groups))
    sizes, everyone = np.bincount(source), np.arange(len(names))
    counts = csr_array((np.ones(len(source)), (source, problem.copies.original)))
    shared = (counts @ (counts > 0).T).toarray()  # rows of each source that each other has too
    shared[everyone, everyone] = 0
    # The chance that two rows of one source are alike, which also holds between honest ones.
    alike = (counts.data * (counts.data - 1)).sum() / max((sizes * (sizes - 1.0)).sum(), 1)
    excess = shared - COPIED_EXCESS * np.outer(sizes, sizes) * alike
    other, copied = excess.argmax(1), excess.max(1) >= np.maximum(MIN_COPIED_SHARE * sizes, 3)
    rows = np.where(copied, shared[everyone, other], 0).astype(np.int64)
    result.extra |= {
        "shared_rows": rows,
        "shared_with": np.where(copied, names[other], np.array(None)),
    }
    by_share = np.argsort(rows / sizes, kind="stable")[len(rows) - copied.sum() :]
    pairs = {frozenset((one, other[one])): one for one in by_share}  # each by its more copied side
    for one in sorted(pairs.values(), key=lambda one: -rows[one])[:MAX_NAMED]:
        result.notes.append(
            f"{rows[one]:,} of the {sizes[one]:,} rows of {names[one]} are also in "
            f"{names[other[one]]}, so one may have copied the other. Both are credited for them."
        )
