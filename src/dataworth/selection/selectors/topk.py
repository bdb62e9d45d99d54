"""Top-k by score: equation (4) of the selection paper."""

from typing import Any

from dataworth.selection.scores import given_scores, scores
from dataworth.selection.base import Search, top


def topk(search: Search, method: Any, values: Any, at_most: bool) -> None:
    """`at_most` leaves out negative scores, which makes the sum of the chosen scores largest."""
    runs, found = scores(search, method) if values is None else given_scores(search, values)
    if at_most:
        runs, found = runs[found >= 0], found[found >= 0]
    search.add(top(runs, found, search.k, search.rng), "topk")
