"""Wrong classes: from the base models' predictions to each row's true class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, pdtrc

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.valuation.on_data.mislabel import noise
from dataworth.valuation.on_data.mislabel.copies import Grouping
from dataworth.valuation.on_data.mislabel.evidence import Prediction
from dataworth.valuation.on_data.mislabel.stack import Sample, log_sum, standardised
from dataworth.valuation.on_data.mislabel.suspects import MIN_SIGNAL, Suspects, signal

MOST_CELLS, MIN_FIT_ROWS = 50_000, 3000  # rows times classes that are enough to fit the stack
MIN_CLEAN_ROWS = 10
MIN_CLEAN_GAIN = 4.0  # the log-likelihood that shows the validation rows to be the cleaner
POOL_ROWS = 50  # that the whole pool weighs as, beside clean rows
MIN_CLASS_SIGNAL, MIN_CLASS_ROWS = 2.5, 20  # a smaller class may be a slip of the pen
DISTRUST = 0.2  # of the blind share, for which a label is ignored altogether
SCALINGS = 20
MAX_OVERLAP = 0.15  # the share of a class's rows in doubt, below which overlap explains nothing
SURE_ERRORS = (0.1, 0.05, 0.01, 0.001)  # chances of a wrong prediction, at which rows are sure
EXCESS, MAX_P_VALUE = 2.5, 0.002  # of sure rows with another label, over the number expected


@dataclass(frozen=True)
class Anchor:
    rows: int  # clean ones
    log_labels: Array  # (classes, n) what the noisy labels' own pattern predicts of the pool
    blind: float  # the share of labels that tell nothing beyond the features
    cleaner: bool  # they were shown to be, and not only said to be


def wrong_classes(
    predictions: Sequence[Prediction],
    grouping: Grouping,
    y: Ints,
    n: int,
    trust_valid: bool | None,
    rng: np.random.Generator,
) -> Suspects:
    """The first n rows are the pool. With `trust_valid` None, the rest are tested for noise."""
    ordinary = [p for p in predictions if not p.from_clean_rows]
    mean = sum(p.emphasis * p.values for p in ordinary) / sum(p.emphasis for p in ordinary)
    assert isinstance(mean, np.ndarray)
    classes, valid = mean.shape[1], np.arange(len(y)) >= n
    confusion = noise.Confusion.of(mean, y, grouping.weights)
    votes = _independent_votes(grouping, y, classes, confusion.rate)
    weights = grouping.weights * (1 if votes is None else 1 + votes.sum(1))
    features, m = _features(predictions, votes)
    every = Sample(features, y, weights, np.zeros(len(y), bool))
    rows = _fit_rows(valid, classes, rng)
    part = replace(every, features=features[:m])[rows]
    found = noise.unanchored(part, confusion, len(rows) / len(y))
    log_labels = found.best.log_labels(every)

    pool, large = every.first(n), np.bincount(y, weights, classes) >= MIN_CLASS_ROWS
    if trust_valid or (trust_valid is None and _can_anchor(y, valid, classes)):
        matched = noise.matching_weights(mean, y, weights, valid)
        # Clean rows have no votes of copies, so only the pool can tell what those are worth.
        voted = votes is not None and votes[:n].any(1).mean() > 0.5
        both = replace(every, weights=matched, clean=valid)[rows]
        anchored = noise.anchored(both, confusion, n if voted else POOL_ROWS)
        clean = both[both.clean]
        cleaner = noise.gain_as_clean(clean, found.best, anchored.best) > MIN_CLEAN_GAIN
        if trust_valid or cleaner:
            blind = 0.0 if voted else noise.blind_share(clean, found.best, anchored.best)
            if not blind and not voted:  # the noise matrix describes the pool, so all of it counts
                anchored = noise.anchored(both, confusion, n)
            anchor = Anchor(len(y) - n, log_labels[:, :n], blind, cleaner)
            suspects = _suspects(anchored, pool, anchor)
            unseen = np.bincount(y[n:], minlength=classes) == 0
            return _sparing(suspects, y[:n], np.flatnonzero(large & unseen))

    suspects = _suspects(found, pool, None)
    units = grouping.group[grouping.point]
    if votes is not None:  # each of those labels is an observation
        units = np.where(votes.any(1), len(y) + np.arange(len(y)), units)
    targets = y[:, None] == np.arange(classes)
    overall, by_class = signal(np.exp(log_labels.T), targets, units)
    if overall < MIN_SIGNAL:
        return suspects.without_claims(y[:n])
    return _sparing(suspects, y[:n], np.flatnonzero(large & (by_class < MIN_CLASS_SIGNAL)))


def _features(predictions: Sequence[Prediction], votes: Array | None) -> tuple[Array, int]:
    """(m, classes, n) inputs of the stack, and how many come before those from clean rows."""
    ordinary, clean = list[Array](), list[Array]()
    for p in predictions:
        (clean if p.from_clean_rows else ordinary).append(p.emphasis * standardised(p.values))
        if p.floor:  # a near-zero share rules a class out, which only its logarithm shows
            ordinary.append(p.emphasis * standardised(np.log(p.values + p.floor)))
    if votes is not None:
        shares = votes / (votes.sum(1, keepdims=True) + 2)
        ordinary += [standardised(np.log(votes + 0.5)), standardised(shares)]
    return np.array(ordinary + clean), len(ordinary)


def _independent_votes(grouping: Grouping, y: Ints, classes: int, rate: float) -> Array | None:
    """The labels of each row's copies, if those were given separately.

    Two separate labels differ at about twice the `rate` of noise. Copies that agree far more
    often share their mistakes, and must not vouch for each other.
    """
    copies = np.bincount(grouping.kind)[grouping.kind]
    if not (repeated := copies > 1).any():
        return None
    votes = grouping.votes(y, classes)
    agreeing = votes[repeated, y[repeated]] / (copies[repeated] - 1)
    return votes if 1 - np.average(agreeing, weights=1 / copies[repeated]) > rate else None


def _fit_rows(valid: Bools, classes: int, rng: np.random.Generator) -> Ints:
    order, most = rng.permutation(len(valid)), max(MOST_CELLS // classes, MIN_FIT_ROWS)
    return np.concatenate([order[~valid[order]][:most], order[valid[order]][:most]])


def _can_anchor(y: Ints, valid: Bools, classes: int) -> bool:
    """A class that the validation rows lack would look wholly wrong."""
    lacking = np.bincount(y[valid], minlength=classes) == 0
    return bool(valid.sum() >= MIN_CLEAN_ROWS and lacking[y].mean() < 0.05)


def _suspects(found: noise.Noise, pool: Sample, anchor: Anchor | None) -> Suspects:
    own, log_prior = (pool.y, np.arange(len(pool.y))), found.best.log_prior(pool)
    if anchor and anchor.blind:
        coupled = _coupled(log_prior, anchor.log_labels, found.best.noise, pool.y)
        ignored = DISTRUST * anchor.blind
        posterior = np.logaddexp(coupled + np.log1p(-ignored), log_prior + np.log(ignored))
    else:
        posterior = found.log_posterior(pool)
    others = posterior.copy()
    others[own] = -np.inf
    log_odds = (posterior[own] - log_sum(others)).astype(np.float64)
    low, high = _count_range(log_prior, pool, expit(-log_odds), anchor)
    shown = bool(anchor and anchor.cleaner) or _exceeds_overlap(log_prior, pool)
    return Suspects(
        log_odds, posterior.argmax(0), low * shown, high, anchored=anchor is not None, shown=shown
    )


def _coupled(log_prior: Array, log_labels: Array, matrix: Floats, y: Ints) -> Array:
    """(classes, n) log-posteriors of the true class, under a noise matrix for each row.

    It is the common one, rescaled until it turns the row's chances of each true class into its
    chances of each label (Sinkhorn). So labels are doubted where they are given more often than
    they are true, as under a rule, and believed elsewhere, even if another class is likelier.
    """
    prior, labels = (np.exp(logs) + np.float32(1e-6) for logs in (log_prior, log_labels))
    common: Array = matrix.astype(np.float32)
    by_label: Array = np.ones_like(labels)
    for _ in range(SCALINGS):
        by_class = prior / (common @ by_label)
        by_label = labels / (common.T @ by_class)
    joint = np.log(by_class) + np.log(common)[:, y]
    return joint - log_sum(joint)


def _exceeds_overlap(log_prior: Array, pool: Sample) -> bool:
    """Whether overlapping classes cannot explain the disputed labels.

    Overlap dies out among the rows that the models are surest of, and noise does not.
    """
    prior = np.exp(log_prior)
    if ((prior * (1 - prior)).sum(1) / (prior.sum(1) + MIN_CLASS_ROWS)).max() < MAX_OVERLAP:
        return True
    errors = 1 - prior.max(0)
    sure = (errors < np.array(SURE_ERRORS)[:, None]) * pool.weights
    disputed, expected = (sure @ (prior.argmax(0) != pool.y)).round(), sure @ errors
    unlikely = pdtrc(disputed - 1, expected) < MAX_P_VALUE  # Poisson's upper tail
    return bool((unlikely & (disputed > EXCESS * expected)).any())


def _count_range(
    log_prior: Array, pool: Sample, wrong: Floats, anchor: Anchor | None
) -> tuple[float, float]:
    """The noise model cannot be checked on the rows that the base models get wrong.

    So the range reaches that many rows below the count, or less where clean rows measure them.
    It reaches up to the count for labels that tell nothing beyond the features.
    """
    n, count = len(wrong), float(wrong.sum())
    errors = n - float(np.exp(log_prior.max(0)).sum(dtype=np.float64))
    doubt = max(errors, float((log_prior.argmax(0) != pool.y).sum()) - count)
    most = n - float(np.exp(log_prior[pool.y, np.arange(n)]).sum(dtype=np.float64))
    if anchor:
        sampling = 3 * np.sqrt(doubt * n / anchor.rows)
        doubt, most = min(doubt, sampling + anchor.blind * doubt), max(most, count + sampling)
    copies = n / pool.weights.sum()  # rows that stand or fall together
    chance = 2 * np.sqrt(copies * ((wrong * (1 - wrong)).sum() + 1))
    return max(count - doubt - chance, 0), min(max(most, count) + chance, n)


def _sparing(suspects: Suspects, y: Ints, classes: Ints) -> Suspects:
    """Nothing is claimed of classes that nothing shows, as noise would explain all their rows."""
    if not (spared := np.isin(y, classes)).any():
        return suspects
    odds = np.where(spared, np.maximum(suspects.log_odds, np.log(len(y))), suspects.log_odds)
    return replace(
        suspects,
        log_odds=odds,
        likeliest=np.where(spared, y, suspects.likeliest),
        low=max(suspects.low - spared.sum(), 0),
        unlearnt_classes=classes.tolist(),
    )
