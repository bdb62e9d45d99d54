"""What a worker process does for an `Estimator`. It must not import torch."""

from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Floats, Matrix
from dataworth.data.dataset import Rows
from dataworth.errors import FitError
from dataworth.games import Subsets
from dataworth.learners.estimators import Estimator

LEAST_PROBABILITY = 1e-6  # keeps the log-loss of a vote of zero finite


@dataclass(frozen=True)
class EstimatorFits:
    estimator: Estimator
    seed: int
    pool: Rows
    classes: int
    scored: Matrix
    method: str  # predict, predict_proba or decision_function

    def __call__(self, subsets: Subsets) -> Floats:
        """(B, K, m) outputs."""
        return np.stack([self._outputs(self.pool[np.sort(rows)]) for rows in subsets])

    def _outputs(self, rows: Rows) -> Floats:
        # Some libraries insist on labels 0..K-1, which a subset that lacks a class would break.
        held, y = np.unique(rows.y, return_inverse=True) if self.classes else (None, rows.y)
        said = self.estimator.answers(rows.X, y, self.scored, self.method, self.seed % 2**32)
        said = np.asarray(said, np.float64)
        if not np.isfinite(said).all():
            raise FitError(
                "The learner predicted NaN or infinity: check its options and the features."
            )
        if held is None:
            return said.reshape(1, self.scored.shape[0])
        if self.method == "decision_function":
            scores = said if said.ndim == 2 else np.stack([0 * said, said], 1)
        else:
            shares = said if said.ndim == 2 else np.eye(len(held))[said.astype(int)]
            scores = np.log(np.maximum(shares, LEAST_PROBABILITY))
        if self.classes == 2:
            return (scores[:, 1] - scores[:, 0])[None]
        outputs = np.full((self.classes, self.scored.shape[0]), np.log(LEAST_PROBABILITY))
        outputs[held] = scores.T
        return outputs
