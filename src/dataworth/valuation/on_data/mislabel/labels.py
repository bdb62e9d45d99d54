"""Wrong classes: from the base models' predictions to each row's true class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.valuation.on_data.mislabel import noise
from dataworth.valuation.on_data.mislabel.copies import Grouping
from dataworth.valuation.on_data.mislabel.evidence import Prediction
from dataworth.valuation.on_data.mislabel.stack import Model, Sample, log_sum, standardised
from dataworth.valuation.on_data.mislabel.suspects import MIN_SIGNAL, Suspects, signal

MOST_CELLS, MIN_FIT_ROWS = 50_000, 3000  # rows times classes that are enough to fit the stack
MIN_CLEAN_ROWS = 10
MIN_CLEAN_GAIN = 4.0  # the log-likelihood that shows the validation rows to be the cleaner
POOL_ROWS = 50  # that the whole pool weighs as, beside clean rows
MIN_CLASS_SIGNAL, MIN_CLASS_ROWS = 2.5, 20  # a smaller class may be a slip of the pen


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
    log_labels = found.best.log_labels(every)  # what the labels' own pattern predicts

    anchored = False
    if trust_valid or (trust_valid is None and _can_anchor(y, valid, classes)):
        matched = noise.matching_weights(mean, y, weights, valid)
        # Clean rows have no votes of copies, so only the pool can tell what those are worth.
        voted = votes is not None and votes[:n].any(1).mean() > 0.5
        both = replace(every, weights=matched, clean=valid)[rows]
        other = noise.anchored(both, confusion, n if voted else POOL_ROWS)
        gain = noise.gain_as_clean(both[both.clean], found.best, other.best)
        anchored = bool(trust_valid) or gain > MIN_CLEAN_GAIN
        found = other if anchored else found

    pool = every[np.arange(n)] if valid.any() else every
    suspects = _suspects(found, pool, log_labels[:, :n] if anchored else None, int(valid.sum()))
    if anchored:
        return suspects
    units = grouping.group[grouping.point]
    if votes is not None:  # each of those labels is an observation
        units = np.where(votes.any(1), len(y) + np.arange(len(y)), units)
    targets = y[:, None] == np.arange(classes)
    overall, by_class = signal(np.exp(log_labels.T), targets, units)
    if overall < MIN_SIGNAL:
        return suspects.without_claims(y[:n])
    large = np.bincount(y, weights, classes) >= MIN_CLASS_ROWS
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


def _suspects(found: noise.Noise, pool: Sample, log_labels: Array | None, clean: int) -> Suspects:
    """`log_labels` is given where the model is anchored on `clean` rows."""
    own = pool.y, np.arange(len(pool.y))
    others, log_prior = found.log_posterior(pool), found.best.log_prior(pool)
    right = others[own].astype(np.float64)
    others[own] = -np.inf
    wrong = log_sum(others).astype(np.float64)
    others -= wrong
    if log_labels is not None:
        # Where a label is given more often than it is true, the excess is wrong, whatever the
        # noise matrix says. That finds mistakes that follow a rule.
        cap = log_prior[own] - log_labels[own]
        capped = cap < np.minimum(right, -1e-6)
        right[capped], wrong[capped] = cap[capped], np.log(-np.expm1(cap[capped]))
    likeliest = np.where(others.max(0) + wrong > right, others.argmax(0), pool.y)
    low, high = _count_range(found.best, pool, np.exp(wrong), None if log_labels is None else clean)
    return Suspects(right - wrong, likeliest, low, high, anchored=log_labels is not None)


def _count_range(
    model: Model, pool: Sample, wrong: Floats, clean: int | None
) -> tuple[float, float]:
    """The noise model's assumptions cannot be checked on rows that the base models get wrong.

    So the range reaches that many rows below the count, and up to all disputed labels.
    """
    log_prior, n, count = model.log_prior(pool), len(wrong), float(wrong.sum())
    disputed = float((log_prior.argmax(0) != pool.y).sum())
    errors = float(n - np.exp(log_prior.max(0)).sum())
    copies = n / pool.weights.sum()  # rows that stand or fall together
    doubt = max(errors, disputed - count)
    if clean:
        doubt = min(doubt, 3 * np.sqrt(doubt * n / clean))
    chance = 2 * np.sqrt(copies * (wrong * (1 - wrong)).sum())
    high = max(disputed, count + errors / 2) + 2 * np.sqrt(copies * (errors + 1))
    return max(count - doubt - chance, 0), min(high, n)


def _sparing(suspects: Suspects, y: Ints, classes: Ints) -> Suspects:
    """Nothing is claimed of classes that the features do not show: noise would explain them all."""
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
