"""Weighted coverage as a real learning problem, for a nearest-neighbour learner."""

from collections.abc import Sequence

import numpy as np

from dataworth.data.dataset import Dataset, Rows
from dataworth.errors import InputError
from dataworth.settings import Count


def archetypes(sizes: Sequence[Count], weights: Sequence[Count], name: str) -> Dataset:
    """Group r is `sizes[r]` copies of the point r with the label r, and `weights[r]` scored rows.

    One neighbour labels a scored row rightly just when its group has a row in the subset.
    """
    if len(sizes) != len(weights) or len(sizes) < 2:
        raise InputError("data.sizes and data.weights need one entry each for two or more groups.")
    groups = np.arange(len(sizes))
    pool, scored = (
        Rows(y[:, None].astype(np.float64), y) for y in map(groups.repeat, (sizes, weights))
    )
    return Dataset(pool, scored, scored, groups, np.arange(len(pool)), name)
