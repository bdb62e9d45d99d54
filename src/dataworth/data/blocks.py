"""Blocks of validation rows, whose differences show how other rows would move a result."""

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Rows

BLOCKS = 10


def validation_blocks(rows: Rows, count: int = BLOCKS) -> Ints:
    """Each row's block, from 0. An entity stays in one, and no seed changes them.

    Classes are not spread evenly, as their shares would differ in other validation rows too.
    """
    units = np.arange(len(rows))
    if rows.entities is not None:
        units = np.unique(rows.entities, return_inverse=True)[1]
    return (np.random.default_rng(0).permutation(units.max() + 1) % count)[units]
