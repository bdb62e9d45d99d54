"""Wrong numbers: a mixture of ordinary errors, misplaced decimal points, shifts and others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import gammaln
from scipy.stats import rankdata

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.valuation.on_data.mislabel.evidence import Prediction
from dataworth.valuation.on_data.mislabel.stack import log_sum
from dataworth.valuation.on_data.mislabel.suspects import MIN_SIGNAL, Suspects, signal

SLIPS = (0.001, 0.01, 0.1, 10.0, 100.0, 1000.0)  # factors by which a number may be off
TAILS = (3.0, 6.0, 20.0)  # degrees of freedom that the ordinary errors may have
STEPS = 20
HEAP, MIN_AMOUNTS = 0.2, 30  # the least share in a heap, and distinct values beside it
FENCE = 5.0  # spreads from the median, past which no target is learnt from as it is
VAGUE = 0.6  # the typical error, in spreads, of models that cannot show an unrelated value
UNSEEN = 0.05  # the share of rows whose wrong numbers could hide among errors of one spread
MIN_SHIFT, MIN_SHIFTED = 4.0, 5  # in scales of the ordinary error, and rows that share it
DISPUTED = 2.5  # scales of the ordinary error


@dataclass(frozen=True)
class Scale:
    """A scale on which targets are about symmetric: their own, or a logarithmic one."""

    knee: float | None  # the size from which it is logarithmic
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, y: Floats) -> "Scale":
        y = y[~at_floor(y)]
        sizes = np.abs(y[y != 0])
        plain, bent = cls(None), cls(float(np.quantile(sizes, 0.05)) if len(sizes) else 1.0)
        scale = bent if _skew(y) > max(0.2, abs(_skew(bent(y)))) else plain
        low, centre, high = np.quantile(scale(y), [0.1, 0.5, 0.9])
        return cls(scale.knee, centre, (high - low) / 2.56 or scale(y).std() or 1.0)

    def __call__(self, y: Floats) -> Floats:
        return ((y if self.knee is None else np.arcsinh(y / self.knee)) - self.centre) / self.spread

    def inverse(self, scaled: Floats) -> Floats:
        y = scaled * self.spread + self.centre
        return y if self.knee is None else np.sinh(y) * self.knee

    def log_slope(self, y: Floats) -> Floats:
        """But for a constant."""
        return np.zeros(len(y)) if self.knee is None else -np.log(np.hypot(y, self.knee))


@dataclass(frozen=True)
class Mixture:
    scale: Scale
    y: Floats
    mean: Floats  # (n,) on that scale
    width: Floats  # (n,) of the ordinary error
    # (kinds, n): an ordinary error, an unrelated value, a wild one, the slips, the shift.
    log_joint: Floats
    shift: float  # that some rows have added to them, in the targets' units

    @property
    def log_odds(self) -> Floats:
        return self.log_joint[0] - log_sum(self.log_joint[1:])

    @property
    def repaired(self) -> Floats:
        """Scaled targets to learn from, in which predictions stand in for the suspects."""
        right = np.exp(self.log_joint[0] - log_sum(self.log_joint))
        right[at_floor(self.y)] = 0
        return right * self.scale(self.y) + (1 - right) * self.mean


def at_floor(y: Floats) -> Bools:
    """The rows of a heap at the least value, such as no claim among amounts. None is suspect."""
    heap = y == y.min()
    return heap & (heap.mean() > HEAP and len(np.unique(y)) > MIN_AMOUNTS)


def fenced(y: Floats) -> Floats:
    """Scaled targets for a first fit."""
    return np.where(at_floor(y), 0, Scale.of(y)(y).clip(-FENCE, FENCE))


def mixture(predictions: Sequence[Prediction], y: Floats, weights: Floats) -> Mixture:
    """By expectation maximisation. Predictions are on the scale of `Scale.of(y)`."""
    scale, P = Scale.of(y), np.hstack([p.values for p in predictions]).astype(np.float64)
    t, mean, heap = scale(y), np.median(P, 1), at_floor(y)
    weights = weights * ~heap
    # An error's size may follow the prediction, and how much the base models differ.
    rank, discord = rankdata(mean) / len(y) - 0.5, np.log(P.std(1) + 1e-3)
    controls = np.column_stack([np.ones(len(y)), rank, rank**2, discord - discord.mean()])
    floor = _resolution(t[~heap])
    slopes = np.append(np.log(1.48 * np.median(np.abs(t - mean)[~heap]) + floor), np.zeros(3))
    shares, tail = np.append([0.95, 0.02, 0.01], np.full(len(SLIPS), 0.02 / len(SLIPS))), TAILS[1]
    shares, shift = np.append(shares, 0.02), _first_shift((y - scale.inverse(mean))[~heap])
    unslipped = np.array([scale(y / slip) for slip in SLIPS])
    stretch = [scale.log_slope(y / slip) - scale.log_slope(y) - np.log(slip) for slip in SLIPS]
    stretches = np.where(y == 0, -np.inf, stretch)  # zero cannot slip
    unrelated = np.array([_log_student(t, 1.0, 10.0), _log_student(t, 10.0, 1.0)])
    for step in range(STEPS):
        width = np.exp(controls @ slopes) + floor
        slipped = _log_student(unslipped - mean, width, tail) + stretches
        shifted = _log_student(scale(y - shift) - mean, width, tail)
        shifted += scale.log_slope(y - shift) - scale.log_slope(y)
        wrong = np.vstack([unrelated, slipped, shifted]) + np.log(shares[1:, None])
        rest = log_sum(wrong)
        fits = [_log_student(t - mean, width, own) + np.log(shares[0]) for own in TAILS]
        best = int(np.argmax([weights @ np.logaddexp(fit, rest) for fit in fits]))
        tail, joint = TAILS[best], np.vstack([fits[best], wrong])
        joint[1:, heap] = joint[0, heap] - 20
        found = Mixture(scale, y, mean, width, joint, shift)
        kinds = weights * np.exp(joint - log_sum(joint))
        shares = np.maximum(kinds.sum(1) - 0.5, 0.02) / weights.sum()  # an idle kind fades out
        # Where right numbers stray almost as far as unrelated ones, only their shape would tell.
        typical = np.sqrt(np.average(np.square(t - mean).clip(max=4), weights=weights))
        if typical > VAGUE:
            shares[1] = min(shares[1], 0.02 / weights.sum())
        # A shift that is small or rare is only the tail of the ordinary errors.
        reach = np.abs(t - scale(y - shift)) / width
        least = MIN_SHIFT * min(2 * step / STEPS, 1)  # the first widths are swollen by it
        if kinds[-1].sum() < MIN_SHIFTED or np.average(reach, weights=kinds[-1]) < least:
            shares[-1] = 1e-9
        else:
            shift = float(np.average(y - scale.inverse(mean), weights=kinds[-1]))
        squares = np.square(((t - mean) / width).clip(-1e6, 1e6))
        pull = kinds[0] * (tail + 1) / (tail + squares)
        curvature = 2 * (controls.T * kinds[0]) @ controls + np.eye(len(slopes))
        slopes += np.linalg.solve(curvature, controls.T @ (pull * squares - kinds[0]))
        mean = _stacked(P, t, pull / width**2)
    return found


def wrong_numbers(found: Mixture, group: Ints, n: int) -> Suspects:
    """Of the first n rows, which are the pool."""
    y, odds, kind = found.y[:n], found.log_odds[:n], found.log_joint[1:, :n].argmax(0)
    factor = np.append([np.nan, np.nan], [*SLIPS, 1.0])[kind]
    mended = y / factor - found.shift * (factor == 1)
    better = np.where(np.isnan(factor), found.scale.inverse(found.mean[:n]), mended)
    errors = np.abs(found.scale(y) - found.mean[:n]) / found.width[:n]
    errors[at_floor(found.y)[:n]] = 0
    right = np.exp(found.log_joint[0] - log_sum(found.log_joint))[:n]
    # Right numbers can have heavy tails too, and a wrong one can land near the right one.
    tails = _log_student(errors, 1.0, 2.0) - np.log(found.width[:n]) - found.log_joint[0, :n]
    least = np.exp(-np.logaddexp(0, odds + tails.clip(0))).sum()
    hidden = UNSEEN * n * min(float(np.median(found.width)), 1)
    most = (1 - right).sum() + (right * (errors > DISPUTED)).sum() + hidden
    low, high = max(least - 2 * np.sqrt(least + 1), 0), min(most + 3 * np.sqrt(most + 1), n)
    likeliest = y.copy()
    likeliest[odds < 0] = [float(f"{number:.6g}") for number in better[odds < 0]]
    suspects = Suspects(odds, likeliest, low, high)
    rows = ~at_floor(found.y)
    ranks = rankdata(found.mean[rows])[:, None], rankdata(found.y[rows])[:, None]
    learnt = signal(*ranks, group[rows])[0]
    return suspects if learnt >= MIN_SIGNAL else suspects.without_claims(y)


def _first_shift(errors: Floats) -> float:
    """The middle of the longer tail."""
    low, centre, high = np.quantile(errors, [0.04, 0.5, 0.96])
    return float(max(low - centre, high - centre, key=abs))


def _stacked(P: Floats, t: Floats, weights: Floats) -> Floats:
    """Weighted least squares on the predictions, with an intercept and no negative slope."""
    weights = weights / weights.sum()
    centred, level = P - weights @ P, weights @ t
    gram = (centred.T * weights) @ centred
    root = np.linalg.cholesky(gram + (1e-4 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram)))
    target = np.linalg.solve(root, centred.T @ (weights * (t - level)))
    return level + centred @ nnls(root.T, target, maxiter=100 * len(gram))[0]


def _log_student(error: Array, width: Array | float, tail: float) -> Floats:
    constant = gammaln((tail + 1) / 2) - gammaln(tail / 2) - np.log(tail * np.pi) / 2
    return constant - np.log(width) - (tail + 1) / 2 * np.log1p(np.square(error / width) / tail)


def _resolution(t: Floats) -> float:
    """The least width of an error. Targets with many ties would otherwise shrink it to nothing."""
    levels, counts = np.unique(t, return_counts=True)
    step = float(np.median(np.diff(levels))) if len(levels) > 1 else 1.0
    return max(0.3 * min(step, 1.0), float(counts.max()) / len(t) / 2, 1e-2)


def _skew(y: Floats) -> float:
    low, centre, high = np.quantile(y, [0.1, 0.5, 0.9])
    return float((high + low - 2 * centre) / (high - low or 1))
