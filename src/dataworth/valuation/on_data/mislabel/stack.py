"""A noise model on top of the base models, fitted by the likelihood of the given labels.

The true class follows a softmax of the weighted predictions. The label then follows the true
class's row of a noise matrix, except on clean rows, where it is the true class.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from dataworth.arrays import Array, Bools, Floats, Ints

PENALTY = 5.0  # pulls the weights together, since the base models are much alike
SPREAD = 2.0  # the prior's standard deviation of a pair's log-odds, about the shared ones
MIN_LOG_ODDS = -14.0


@dataclass(frozen=True)
class Sample:
    features: Array  # (m, classes, n)
    y: Ints
    weights: Floats
    clean: Bools

    def __getitem__(self, rows: Array) -> "Sample":
        features = np.ascontiguousarray(self.features[:, :, rows])
        return Sample(features, self.y[rows], self.weights[rows], self.clean[rows])

    def first(self, n: int) -> "Sample":
        return Sample(self.features[:, :, :n], self.y[:n], self.weights[:n], self.clean[:n])


@dataclass(frozen=True)
class Model:
    weights: Floats  # of the first m features
    levels: Floats  # (classes,)
    # (classes, classes) log-odds of each label against the right one, by true class.
    log_odds: Floats
    free: Bools  # the pairs with odds of their own. The rest share theirs
    loss: float = np.inf  # minus the log-posterior

    @property
    def noise(self) -> Floats:
        """(classes, classes) the chance of each label, by true class."""
        odds = np.exp(self.log_odds)
        np.fill_diagonal(odds, 1)
        return odds / odds.sum(1, keepdims=True)

    def log_prior(self, sample: Sample) -> Array:
        """(classes, n) the log-probability of each true class, from the features alone."""
        used = sample.features[: len(self.weights)]
        logits = np.tensordot(self.weights.astype(np.float32), used, 1)
        logits += self.levels.astype(np.float32)[:, None]
        logits -= log_sum(logits)
        return logits

    def log_joint(self, sample: Sample) -> Array:
        """The same for each true class together with the given label, were the row noisy."""
        return self.log_prior(sample) + np.log(self.noise).astype(np.float32)[:, sample.y]

    def log_labels(self, sample: Sample) -> Array:
        """The same for each label that a noisy row might be given."""
        return np.log(self.noise.T.astype(np.float32) @ np.exp(self.log_prior(sample)))


@dataclass(frozen=True)
class NoisePrior:
    counts: Floats  # (classes, classes) imagined rows of each true class and label
    max_log_odds: float
    strength: float = 1.0  # the weight of a noisy row in the sample


def log_sum(logs: Array) -> Array:
    top = logs.max(0)
    return top + np.log(np.exp(logs - top).sum(0))


def fitted(sample: Sample, start: Model, prior: NoisePrior) -> Model:
    """The posterior mode near `start`."""
    (m, classes, n), free = sample.features.shape, start.free
    flat, rows = sample.features.reshape(m, -1), np.arange(n)
    w, shared = sample.weights.astype(np.float32), ~free & ~np.eye(classes, dtype=bool)
    # Clean rows read their label's column from an identity matrix, beside the noise matrix.
    column = sample.y + classes * sample.clean
    cells = (np.arange(classes)[:, None] * 2 * classes + column).ravel()
    scale = prior.strength**-0.5  # so that the noise's parameters curve like the others

    def model_of(theta: Floats) -> Model:
        log_odds = np.full((classes, classes), theta[m + classes] * scale)
        log_odds[free] = theta[m + classes + 1 :] * scale
        return Model(theta[:m], theta[m : m + classes], log_odds, free)

    def objective(theta: Floats) -> tuple[float, Floats]:
        model = model_of(theta)
        chances, noise = np.exp(model.log_prior(sample)), model.noise
        posterior = chances * np.hstack([noise, np.eye(classes)]).astype(np.float32)[:, column]
        posterior[sample.y, rows] += 1e-20
        likelihood = posterior.sum(0)
        posterior *= w / likelihood
        pull = chances * w - posterior
        totals = np.bincount(cells, posterior.ravel(), 2 * classes**2).reshape(classes, -1)
        counts = totals[:, :classes] + prior.counts
        by_pair = noise * counts.sum(1, keepdims=True) - counts
        gaps = model.log_odds[free] - theta[m + classes] * scale
        by_gap = gaps * prior.strength / SPREAD**2
        loss = (PENALTY * model.weights @ model.weights + model.levels @ model.levels / 10) / 2
        loss += gaps @ by_gap / 2 - (prior.counts * np.log(noise)).sum()
        slopes = [
            flat @ pull.ravel() + PENALTY * model.weights,
            pull.sum(1) + model.levels / 10,
            scale * np.append(by_pair[shared].sum() - by_gap.sum(), by_pair[free] + by_gap),
        ]
        return loss - sample.weights @ np.log(likelihood), np.concatenate(slopes)

    common = np.median(start.log_odds[shared if shared.any() else free])
    theta = np.concatenate(
        [start.weights, start.levels, np.append(common, start.log_odds[free]) / scale]
    )
    bounds = [(0.0, np.inf)] * m + [(-np.inf, np.inf)] * classes
    bounds += [(MIN_LOG_ODDS / scale, prior.max_log_odds / scale)] * (1 + int(free.sum()))
    options = {"ftol": 1e-6, "maxiter": 80}
    best = minimize(objective, theta, jac=True, bounds=bounds, options=options)
    return replace(model_of(best.x), loss=float(best.fun))


def standardised(prediction: Array) -> Array:
    """(classes, n), centred for each row and each class."""
    prediction = prediction - prediction.mean(1, keepdims=True)
    prediction -= prediction.mean(0)
    return (prediction.T / (prediction.std() + 1e-6)).astype(np.float32)
