"""The built-in metric whose slopes stand in for those of the user's own."""

import numpy as np
import torch

from dataworth.data.dataset import Dataset
from dataworth.training.metrics import BUILT_IN, Metric, Targets, suited_to

MODELS, ROWS = 48, 600


def nearest_built_in(metric: Metric, data: Dataset) -> tuple[Metric, float]:
    """The one that follows `metric` best over made-up models, and the slope between the two."""
    if metric.score in (built_in.score for built_in in BUILT_IN.values()):
        return metric, 1.0
    y, classes = data.pool.y[:: 1 + len(data.pool) // ROWS], data.n_classes
    y = np.append(np.arange(classes), y) if classes else y
    outputs = torch.from_numpy(_made_up_outputs(y, classes))

    def scores(own: Metric) -> np.ndarray:
        return own.score(outputs.clone(), Targets(torch.tensor(y), classes, own.positive)).numpy()

    wanted = np.nan_to_num(scores(metric))
    options = [own.for_data(data) for own in suited_to(data)]
    covariances = np.array([np.cov(scores(own), wanted)[0] for own in options])  # (options, 2)
    variances = covariances[:, 0] + 1e-300
    best = int((covariances[:, 1] / np.sqrt(variances)).argmax())
    return options[best], float(covariances[best, 1] / variances[best])


def _made_up_outputs(y: np.ndarray, classes: int) -> np.ndarray:
    """(MODELS, K, m), which differ in skill, in bias and in confidence."""
    rng, K = np.random.default_rng(0), classes if classes > 2 else 1
    skill, confidence = rng.uniform(0.7, 1.4, (2, MODELS, 1, 1))
    noise = rng.normal(size=(MODELS, K, len(y))) / skill + rng.normal(0, 0.3, (MODELS, K, 1))
    if not classes:
        return y + noise * y.std() / 2
    priors = np.log(np.bincount(y, minlength=classes))[:, None]
    if classes == 2:
        return confidence * (2 * y - 1 + 1.4 * noise + priors[1] - priors[0])
    return confidence * (4 * np.eye(classes)[:, y] + 2 * noise + priors)
