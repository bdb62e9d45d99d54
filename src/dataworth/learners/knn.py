"""Nearest neighbours."""

from dataclasses import dataclass
from typing import ClassVar

from dataworth.settings import Count


@dataclass(frozen=True)
class Knn:
    """An equal vote among the nearest rows by Euclidean distance, or among all if there are fewer.

    Of rows equally far the earlier wins, and of classes with equal votes the first.
    """

    neighbors: Count
    task: ClassVar[None] = None
    takes_sparse: ClassVar[bool] = True
