"""Mean estimation: the one task whose distributional Shapley value has a closed form."""

import numpy as np

from dataworth.arrays import Array, Floats
from dataworth.games.contract import Game
from dataworth.games.subsets import Subsets


class MeanEstimation(Game):
    """U(S) = B^2 - |mean of S - mu|^2, and 0 for the empty set.

    mu and B^2 are the mean and total variance of the points `pool` (by default, of all points).
    """

    def __init__(self, points: Array, pool: Array | None = None) -> None:
        points = np.asarray(points, np.float64).reshape(len(points), -1)
        pool = np.arange(len(points)) if pool is None else np.asarray(pool)
        self.n, self.offsets = len(points), points - points[pool].mean(0)
        self.variance = float(np.square(self.offsets[pool]).sum(1).mean())

    def evaluate(self, subsets: Subsets) -> Array:
        errors = (subsets.matrix @ self.offsets) / np.maximum(subsets.sizes, 1)[:, None]
        return np.where(subsets.sizes > 0, self.variance - np.square(errors).sum(1), 0)

    def distributional_values(self, horizon: int) -> Floats:
        """Proposition 2.4, with C(m) = the sum of 1 / k^2. The paper's C(m) has a sign error."""
        constant = (1 / np.arange(1, horizon + 1) ** 2).sum()
        nearness = self.variance - np.square(self.offsets).sum(1)
        return (self.variance * (1 - 1 / horizon) + constant * nearness) / horizon
