"""The sizes of the sets in distributional Shapley's rounds."""

from typing import Literal

import numpy as np

from dataworth.arrays import Floats, Ints

Weights = Literal["uniform", "paper", "optimal"]

PRIOR = 0.15  # the share of the rounds that keeps the assumed law, so that no size is starved
WIDTH = 0.5  # in log size, over which measured variances are smoothed


def size_weights(kind: Weights, stability: float, cost: Floats) -> Floats:
    """w(k) for k = 1..m, where gains shrink as k^-stability and a fit of size k costs `cost`."""
    k = np.arange(1.0, len(cost) + 1)
    laws = {
        "uniform": np.ones_like(k),
        "paper": k ** (1 - 2 * stability),
        "optimal": k**-stability / np.sqrt(cost),  # the least variance for the time
    }
    return laws[kind] / laws[kind].sum()


class SizeLaw:
    """`chances[s]` for a set of s = k - 1 rows. The empty set needs one round only, so it has 0."""

    def __init__(self, kind: Weights, stability: float, cost: Floats) -> None:
        self.assumed = size_weights(kind, stability, cost)
        self.assumed[0] = 0
        self.assumed /= self.assumed.sum() or 1
        self.chances, self.cost, self.stability = self.assumed, cost, stability
        self.logs = np.log(np.arange(1, len(cost) + 1))
        self.knots = np.linspace(0, self.logs[-1], 20)
        self.variance, self.mass = np.zeros((2, len(self.knots)))

    def learn(self, sizes: Ints, gains: Floats) -> None:
        """Bend the assumed decay to the variance within pairs of rounds. Only later rounds use
        the new law, so the estimate stays unbiased."""
        scaled = gains * (sizes[:, None] + 1.0) ** self.stability
        places = (self.logs[sizes[::2]] + self.logs[sizes[1::2]]) / 2
        near = np.exp(-np.square((self.knots[:, None] - places) / WIDTH) / 2) + 1e-3
        self.variance += near @ np.square(scaled[::2] - scaled[1::2]).mean(1)
        self.mass += near.sum(1)
        if self.variance.any():
            # In steps, so that another machine's rounding seldom changes what is drawn.
            steps = np.round(1.5 * np.log2(self.variance / self.mass + 1e-300)) / 3
            law = self.assumed * 2 ** np.interp(self.logs, self.knots, steps)
            self.chances = PRIOR * self.assumed + (1 - PRIOR) * law / law.sum()


def paired_sizes(law: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` sizes: two draws from each of `count` / 2 equally likely slices of the law.

    The slices remove most of the variance between sizes, and each pair measures what is left.
    """
    marks = (np.arange(count) // 2 + rng.random(count)) / (count // 2)
    return np.minimum(law.cumsum().searchsorted(marks, side="right"), len(law) - 1)
