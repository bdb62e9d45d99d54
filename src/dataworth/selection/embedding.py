"""Rows with no labels. There is no model, so a subset is only as good as its coverage."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.budget import Cost, Ledger
from dataworth.costs import Distances
from dataworth.data.blocks import BLOCKS, validation_blocks
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.duplicates import Copies, find_copies
from dataworth.data.matrices import filled, flat, is_sparse, varies, width
from dataworth.data.neighbours import sample, squared_distances
from dataworth.errors import InputError
from dataworth.games import Game, Subsets
from dataworth.selection.base import Picks, Search, Selector
from dataworth.selection.cover import CELL, PER_PICK, PICKS, facilities
from dataworth.selection.size import count_of

MAX_SCORED_ROWS = 2000
TILE = 2048  # rows on each side of a table of distances


class Coverage(Game):
    """Minus the mean distance from a scored row to the nearest row of the subset."""

    def __init__(self, pool: Rows, scored: Rows) -> None:
        self.n, self.X = len(pool), flat(pool.X)
        self.scored = scored[
            sample(np.arange(len(scored)), MAX_SCORED_ROWS, np.random.default_rng(0))
        ]
        self.features = filled(self.X) / self.n if is_sparse(self.X) else width(self.X)

    def cost(self, sizes: Array) -> Floats:
        pairs = len(self.scored) * (np.asarray(sizes, np.float64) + Distances.setup_rows)
        return pairs * (Distances.pair + Distances.feature * self.features)

    def evaluate(self, subsets: Subsets) -> Array:
        return np.array([-self.distances(rows).mean() for rows in subsets])

    def distances(self, rows: Ints) -> Floats:
        """The empty set is taken to lie twice as far from each scored row as the first row does."""
        nearest = distances_to(flat(self.scored.X), self.X[rows if len(rows) else [0]])
        return nearest if len(rows) else 2 * nearest


class _ResampledCoverage(Coverage):
    """With a deviation for each block of the scored rows, as a learner's `Resampling` game has."""

    shape = (1 + BLOCKS,)

    def evaluate(self, subsets: Subsets) -> Array:
        blocks, scores = (
            validation_blocks(self.scored),
            -np.array(list(map(self.distances, subsets))),
        )
        means = scores.mean(1, keepdims=True)
        sums = (scores - means) @ np.eye(BLOCKS)[blocks] / len(blocks)
        return np.hstack([means, sums * (BLOCKS / (BLOCKS - 1)) ** 0.5])


class Embedding(Coverage):
    """What stands for a problem where the data has no labels."""

    def __init__(self, data: Dataset) -> None:
        if data.pool.weights is not None:
            raise InputError("Without labels there is no model for sample weights: leave them out.")
        if data.is_streamed:
            raise InputError("These images are too many to compare as pixels: give data.embed.")
        if not varies(data.pool.X):
            raise InputError("Every row has the same features: give columns that vary.")
        super().__init__(data.pool, data.pool)
        self.data, self.about = data, {"data": data.name, "task": "coverage"}

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.X, np.zeros(self.n, np.int64))

    @cached_property
    def copies(self) -> Copies:
        return find_copies(self.rows, numeric=False)

    @property
    def checking_game(self) -> Game:
        return _ResampledCoverage(self.data.pool, self.data.test or self.data.pool)

    def with_data(self, data: Dataset) -> "Embedding":
        return self if data is self.data else Embedding(data)

    def search(self, k: float, rng: np.random.Generator, ledger: Ledger) -> Search:
        return _EmbeddingSearch(self, count_of(k, self.n), rng, ledger)


@dataclass(frozen=True, eq=False)
class _EmbeddingSearch(Search):
    subject: Embedding

    @cached_property
    def rows(self) -> Rows:
        return self.subject.rows


@dataclass(frozen=True)
class CoverDistinct(Selector):
    """What `auto` is without labels: facility location among one of each row's copies."""

    name = "auto"
    keeps_core = True

    def cost(self, search: Search) -> Cost:
        assert isinstance(search.subject, Embedding)
        seen = min(search.n, max(CELL, PER_PICK * search.k))
        cell = seen if seen <= CELL else np.clip(PICKS * seen / search.k, CELL // 4, CELL)
        each = Distances.covered_pair + Distances.feature * search.subject.features
        return Cost(0, float(seen * cell * each + search.n * Distances.copy_search_row))

    def picks(self, search: Search) -> Iterator[Picks]:
        embedding, room, rng = search.subject, search.given.room, search.rng
        assert isinstance(embedding, Embedding)
        X, copies = embedding.X, embedding.copies
        picks = replace(search.given, copies=copies)
        among = np.setdiff1d(copies.distinct, copies.leader[search.core])
        if len(among) > room:
            cover = among[facilities(X[among], room, rng)]
            if len(search.core):  # cover again, without the rows that the core serves better
                by_core, by_cover = (distances_to(X[among], X[r]) for r in (search.core, cover))
                unserved = np.union1d(among[by_core > by_cover], cover)
                cover = unserved[facilities(X[unserved], room, rng)]
            among = cover
        yield picks.added(among, "cover").added(rng.permutation(search.n)[: 2 * search.k], "copy")


def distances_to(A: Matrix, B: Matrix) -> Floats:
    """From each row of A to the nearest row of B."""
    nearest = np.full(A.shape[0], np.inf)
    for a in range(0, A.shape[0], TILE):
        for b in range(0, B.shape[0], TILE):
            squares = squared_distances(A[a : a + TILE], B[b : b + TILE]).min(1)
            nearest[a : a + TILE] = np.minimum(nearest[a : a + TILE], squares)
    return np.sqrt(nearest)
