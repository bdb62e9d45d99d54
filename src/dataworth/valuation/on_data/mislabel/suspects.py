"""What is concluded about the labels of the pool, for classes and numbers alike."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logsumexp

from dataworth.arrays import Array, Bools, Floats, Ints

MIN_SIGNAL = 4.0  # standard errors. Held-out predictions share rows, so chance gives up to about 3
MIN_P_WRONG = 0.2  # of a row that is worth a review


@dataclass(frozen=True)
class Suspects:
    log_odds: Floats  # (n,) that each label is right
    likeliest: Array  # (n,) class numbers, or numbers
    low: float  # the range of the number of wrong labels
    high: float
    learnt: bool = True
    anchored: bool = False  # on validation rows that were taken as right
    shown: bool = True  # False where overlapping classes would look the same
    unlearnt_classes: list[int] = field(default_factory=list)

    @property
    def p_wrong(self) -> Floats:
        return expit(-self.log_odds)

    @property
    def review(self) -> Bools:
        ranks = np.argsort(np.argsort(self.log_odds, kind="stable"))
        return ranks < self.shown * rows_to_review(self.p_wrong)

    def without_claims(self, y: Array) -> "Suspects":
        """The same order, at odds that accuse no row: for models that have learnt nothing."""
        shift = max(float(logsumexp(-self.log_odds)) + np.log(10), 0)
        odds = self.log_odds + shift
        return replace(self, log_odds=odds, likeliest=y, low=0, high=len(y), learnt=False)


def rows_to_review(wrong: Floats) -> int:
    """The length of the list, most suspect first, with the best expected F1."""
    found = np.sort(wrong)[::-1].cumsum()
    best = int((found / (np.arange(1, len(wrong) + 1) + found[-1])).argmax()) + 1
    return min(best, int((wrong >= MIN_P_WRONG).sum()))


def signal(predicted: Array, targets: Array, group: Ints) -> tuple[float, Floats]:
    """The covariance of (n, K) predictions with their targets, in standard errors.

    It is given for all columns together and for each. Groups are the independent units.
    """
    products = (predicted - predicted.mean(0)) * (targets - targets.mean(0))
    sums = np.column_stack([np.bincount(group, column) for column in products.T])
    sums = np.column_stack([sums.sum(1), sums])
    sizes = np.bincount(group)[:, None]
    spread = np.sqrt(np.square(sums - sizes * sums.sum(0) / len(group)).sum(0))
    scores = sums.sum(0) / (spread + 1e-12)
    return float(scores[0]), scores[1:]
