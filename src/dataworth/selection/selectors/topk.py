"""Top-k by score: equation (4) of the selection paper."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.selection.base import Picks, Search
from dataworth.selection.scores import ScoreSelector


@dataclass(frozen=True)
class TopK(ScoreSelector):
    """`at_most` leaves out negative scores, which makes the sum of the chosen scores largest."""

    at_most: bool
    name = "topk"

    @property
    def is_top_k(self) -> bool:
        return True

    def picks(self, search: Search) -> Iterator[Picks]:
        scored = self.scores(search)
        allowed = scored.values >= 0 if self.at_most else np.ones(len(scored.values), bool)
        best = scored.candidates[allowed].best(scored.values[allowed], search.k, search.rng)
        yield scored.behind(Picks(search.k).added(best, self.name))
