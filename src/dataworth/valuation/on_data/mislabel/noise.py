"""Fitting the noise model: alike for all classes or not, and anchored on clean rows or not."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit
from scipy.stats import chi2

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.valuation.on_data.mislabel.stack import Model, NoisePrior, Sample, fitted, log_sum

SURE = 0.3  # the share of each predicted class whose disagreements are put down to wrong labels
SURE_WEIGHT = 0.2  # of such a row in the noise's prior
IMAGINED_ROWS = 0.2  # of each class in that prior, spread over all labels
PAIR_COST = 0.6  # the log-likelihood that chance gains for each pair with odds of its own
OVERLAP = 0.05  # the share of expected errors that halves the evidence for such odds
FEW_CLASSES, MIN_CONFUSIONS = 5, 3  # with more classes, only pairs confused this often have those
MAX_LOG_ODDS, MAX_ANCHORED_LOG_ODDS = -0.2, 4.0  # unanchored, the right label is the commonest


@dataclass(frozen=True)
class Confusion:
    """(classes, classes) counts of the labels, by the class that the base models predict."""

    every: Floats
    sure: Floats  # among the rows that they are surest of

    @classmethod
    def of(cls, chances: Array, y: Ints, weights: Floats) -> "Confusion":
        predicted, top = chances.argmax(1), np.sort(chances, axis=1)
        order = np.argsort(top[:, -2] - top[:, -1], kind="stable")
        by_class = (order[predicted[order] == k] for k in np.unique(predicted))
        sure = np.concatenate([rows[: 1 + int(SURE * len(rows))] for rows in by_class])
        counts = np.zeros((2, chances.shape[1], chances.shape[1]))
        np.add.at(counts[0], (predicted, y), weights)
        np.add.at(counts[1], (predicted[sure], y[sure]), weights[sure])
        return cls(*counts)

    @property
    def rate(self) -> float:
        """A first guess at the share of wrong labels."""
        return float(np.clip(1 - np.trace(self.sure) / self.sure.sum(), 0.01, 0.4))


@dataclass(frozen=True)
class Noise:
    """Two models of the noise, averaged by their evidence."""

    uniform: Model
    by_pair: Model
    share: float  # of the second

    @property
    def best(self) -> Model:
        return self.by_pair if self.share > 0.5 else self.uniform

    def log_posterior(self, sample: Sample) -> Array:
        """(classes, n) of each true class, given the features and the label."""
        parts = []
        for share, model in ((1 - self.share, self.uniform), (self.share, self.by_pair)):
            joint = model.log_joint(sample)
            parts.append(joint - log_sum(joint) + np.float32(np.log(share + 1e-30)))
        return np.logaddexp(*parts)


def unanchored(sample: Sample, confusion: Confusion, sampled_share: float) -> Noise:
    """Overlapping classes fit about as well as noise does, so the surest rows break the tie."""
    counts = confusion.sure * SURE_WEIGHT * sampled_share + IMAGINED_ROWS / len(confusion.sure)
    return _fitted_both(sample, NoisePrior(counts, MAX_LOG_ODDS), confusion)


def anchored(sample: Sample, confusion: Confusion, pool_rows: float) -> Noise:
    """The noisy rows together weigh as `pool_rows`, and still settle the noise matrix alone.

    At their full weight, mistakes that follow a rule would be learnt as the truth.
    """
    strength = min(1.0, pool_rows / sample.weights[~sample.clean].sum())
    weighted = replace(sample, weights=sample.weights * np.where(sample.clean, 1, strength))
    counts = np.full_like(confusion.sure, strength * IMAGINED_ROWS / len(confusion.sure))
    return _fitted_both(weighted, NoisePrior(counts, MAX_ANCHORED_LOG_ODDS, strength), confusion)


def gain_as_clean(rows: Sample, as_noisy: Model, as_clean: Model) -> float:
    """The log-likelihood that `rows` gain as clean ones, over noisy ones in other class shares."""

    def objective(levels: Floats) -> tuple[float, Floats]:
        shifted = replace(as_noisy, levels=levels)
        joint = shifted.log_joint(rows)
        pull = np.exp(shifted.log_prior(rows)) - np.exp(joint - log_sum(joint))
        return -float(rows.weights @ log_sum(joint)), pull @ rows.weights

    noisy = minimize(objective, as_noisy.levels, jac=True, method="L-BFGS-B").fun
    return float(noisy + rows.weights @ as_clean.log_prior(rows)[rows.y, np.arange(len(rows.y))])


def blind_share(rows: Sample, as_noisy: Model, as_clean: Model) -> float:
    """The share of labels that are taken to tell nothing beyond the features.

    If mistakes depend on the class alone, the pool by itself predicts the clean `rows` well. The
    worse it does, the more they follow the features, which a noise matrix cannot express. No
    data can fix this share, so it rises to the middle of its range.
    """
    own = rows.y, np.arange(len(rows.y))
    gain = rows.weights @ (as_clean.log_prior(rows)[own] - as_noisy.log_prior(rows)[own])
    parameters = len(as_clean.levels) + 3  # that were fitted to these rows, as in Akaike's rule
    beyond_chance = max(float(gain) - parameters, 0)
    return 0.5 * beyond_chance / (beyond_chance + 5)


def matching_weights(chances: Array, y: Ints, weights: Floats, clean: Bools) -> Floats:
    """`weights`, with the clean rows' classes in the pool's shares if the features show a shift.

    Otherwise a balanced validation set would make the pool's large class look mislabelled.
    The shares are those under which the mean predictions agree (Lipton, Wang and Smola, 2018).
    """
    classes, table = chances.shape[1], np.zeros((2, chances.shape[1]))
    np.add.at(table, (clean.astype(int), chances.argmax(1)), weights)
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum() + 1e-9
    if (np.square(table - expected) / expected).sum() < chi2.isf(0.002, classes - 1):
        return weights
    by_class = np.zeros((classes, classes))
    np.add.at(by_class, y[clean], chances[clean] * weights[clean, None])
    wanted = np.average(chances[~clean], 0, weights[~clean]) * weights[clean].sum()
    return weights * np.where(clean, nnls(by_class.T, wanted)[0].clip(0.05, 20)[y], 1)


def _fitted_both(sample: Sample, prior: NoisePrior, confusion: Confusion) -> Noise:
    (m, classes, _), rate, sure = sample.features.shape, confusion.rate, confusion.sure
    even = np.full((classes, classes), np.log(rate / (1 - rate) / (classes - 1)))
    start = Model(np.full(m, 2 / m), np.zeros(classes), even, np.zeros_like(even, bool))
    uniform = fitted(sample, start, prior)
    free = (confusion.every >= MIN_CONFUSIONS) | (classes <= FEW_CLASSES)
    np.fill_diagonal(free, False)
    guess = np.log((sure + 2 * np.exp(even)) / (np.diag(sure) + 2)[:, None])
    guess = np.where(free, guess.clip(max=MAX_LOG_ODDS), even)
    by_pair = fitted(sample, replace(uniform, log_odds=guess, free=free), prior)
    gain = (uniform.loss - by_pair.loss) / prior.strength - PAIR_COST * free.sum()
    if not sample.clean.any():
        # A class that overlaps others looks noisier than they do, so overlap weakens the evidence.
        gain /= 1 + float(1 - np.exp(by_pair.log_prior(sample).max(0)).mean()) / OVERLAP
    return Noise(uniform, by_pair, float(expit(gain - 1)))
