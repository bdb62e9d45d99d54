"""How even the classes are, which settles the default metric and the class that it is about."""

import numpy as np

from dataworth.data.dataset import Dataset

UNEVEN_RATIO = 1.8  # of the largest class to the smallest: two classes of 64% and 36%
CHANCE = 0.05  # that even classes would look as uneven in a sample of this size


def is_uneven(data: Dataset) -> bool:
    """Whether accuracy would mostly reward a model for guessing the large classes."""
    from scipy.special import chdtrc

    counts = np.unique(data.pool.y, return_counts=True)[1]
    chi_squared = np.square(counts - counts.mean()).sum() / counts.mean()
    clear = chdtrc(len(counts) - 1, chi_squared) < CHANCE
    return bool(clear and counts.max() >= UNEVEN_RATIO * counts.min())


def positive_class(data: Dataset) -> int | None:
    """The one that the user named. Else, of two, the rarer, or the second if they are level."""
    if data.positive is not None or data.n_classes != 2:
        return data.positive
    return int(2 * data.pool.y.sum() <= len(data.pool))
