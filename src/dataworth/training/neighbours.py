"""Nearest-neighbour votes for many subsets at once. Distances are worked out only once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.costs import Neighbours, Scoring
from dataworth.data.dataset import Rows
from dataworth.data.matrices import is_sparse
from dataworth.games import Subsets
from dataworth.training.contract import Predictor, SubsetTrainer, chunk_by_size, logits_of
from dataworth.training.points import Points, origin_of

DEPTH = 1024  # nearest pool rows kept for each scored row
TABLE = 2**25  # the most pairs of a pool row and a scored row whose ranks are kept
MAX_SMALL_POOL_ROWS = 500  # up to which the work around a sweep is too little to count
ROW_BITS = 15  # a table entry is a rank and then a row, in one int32


class NeighbourTrainer(SubsetTrainer):
    """Large subsets are found along each scored row's nearest pool rows. Small ones are sifted."""

    def __init__(self, neighbors: int, pool: Rows, classes: int, device: torch.device) -> None:
        device = torch.device("cpu") if is_sparse(pool.X) else device
        super().__init__(pool, classes, device)
        self.k, self.n, self.origin = neighbors, len(pool), origin_of(pool.X)
        self.points = Points.of(pool.X, self.origin, device)
        y = torch.tensor(pool.y, device=device)
        self.votes = one_hot(y, classes)[:, -self.width :].float() if classes else y[:, None]

    def _depth(self, sizes: Array) -> Array:
        """How far down the pool's ranks a subset of this size is expected to need."""
        return (self.k + 4 * self.k**0.5 + 6) * self.n / np.maximum(sizes, 1)

    def _sweeps(self, sizes: Array) -> Array:
        depth = self._depth(sizes)
        return (depth < DEPTH) & (depth * (2 + self.width) < 2 * self.k * sizes)

    def modelled_cost(self, sizes: Array, scored: int) -> Floats:
        ns, k, depth = Neighbours, self.k, self._depth(sizes)
        tabled = self.n * scored <= TABLE and self.n <= 2**ROW_BITS
        distance = ns.sift_distance * (k + 10) + ns.distance * self.pool.X.size / self.n
        sift = sizes * (ns.sift * k if tabled else distance) + ns.vote * k * (4 + self.width)
        sweeps = self._sweeps(sizes)
        each = np.where(sweeps, depth * ns.sweep * (2 + self.width), sift) + ns.metric * self.width
        around = ns.rank * depth + ns.member * sizes + ns.pool_row * self.n
        around = around * (sweeps & (self.n > MAX_SMALL_POOL_ROWS))
        return 1e-9 * scored * each + Scoring.neighbour_fit + 1e-9 * around

    def chunks(self, sizes: Ints) -> list[Ints]:
        models = (128 if self.device.type == "cpu" else 8192) * self.share / self.width**0.5
        kinds = [np.flatnonzero(self._sweeps(sizes) == sweeps) for sweeps in (True, False)]
        return [
            kind[c] for kind in kinds for c in chunk_by_size(sizes[kind], np.ones_like, models, 0)
        ]

    def predictor(self, X: Matrix, needs: str = "scores") -> Predictor:
        search = Search(self, Points.of(X, self.origin, self.device))

        def predict(subsets: Subsets) -> Iterator[Tensor]:
            swept = self._sweeps(subsets.sizes[:1])[0]
            totals = search.sweep(subsets) if swept else search.sift(subsets)  # (B, K, m)
            voters = torch.as_tensor(np.minimum(subsets.sizes, self.k), device=self.device)
            means = totals / voters[:, None, None]
            yield logits_of(means) if self.classes else means

        return predict


class Search:
    """The pool's order of nearness for each of m scored rows."""

    def __init__(self, trainer: NeighbourTrainer, scored: Points) -> None:
        self.trainer, self.scored, self.m = trainer, scored, len(scored.norms)
        self.tabled = trainer.n * self.m <= TABLE and trainer.n <= 2**ROW_BITS
        device = trainer.device
        everyone, depth = (
            torch.arange(trainer.n, device=device),
            trainer.n if self.tabled else DEPTH,
        )
        parts = torch.arange(self.m, device=device).split(max(1, 2**22 // trainer.n))
        keys = (_keys(self.scored[part], trainer.points, everyone) for part in parts)
        nearest = [_smallest(key, min(depth, trainer.n)).int() for key in keys]
        self.order = torch.cat(nearest).T.contiguous()  # (depth, m)

    @cached_property
    def table(self) -> Tensor:
        ranks = torch.arange(self.trainer.n, dtype=torch.int32, device=self.order.device)[:, None]
        return torch.empty_like(self.order).scatter_(
            0, self.order.long(), ranks << ROW_BITS | self.order
        )

    def sift(self, subsets: Subsets) -> Tensor:
        """Pass each row of each subset through a sorted list of the k nearest so far."""
        trainer, (table, real) = self.trainer, subsets.padded()
        rows = torch.as_tensor(table, device=trainer.device)
        kind, mask = (torch.int32, 2**ROW_BITS - 1) if self.tabled else (torch.int64, 2**32 - 1)
        size = (min(trainer.k, table.shape[1]), len(subsets), self.m)
        best = torch.full(size, torch.iinfo(kind).max, dtype=kind, device=trainer.device)
        # Chunks come in falling size, so the subsets that reach a column are the first few.
        for column, count in enumerate(real.sum(0).tolist()):
            new = rows[:count, column]
            if self.tabled:
                keys = self.table.index_select(0, new)
            else:
                keys = _keys(self.scored, trainer.points[new], new).T.contiguous()
            for place in best[: column + 1, :count]:
                farther = torch.maximum(place, keys)
                torch.minimum(place, keys, out=place)
                keys = farther
        totals = trainer.votes.new_zeros(*size[1:], trainer.width)
        for place, count in zip(best, real.sum(0).tolist(), strict=False):
            voters = (place[:count] & mask).flatten()
            totals[:count] += trainer.votes.index_select(0, voters).view(count, -1, trainer.width)
        return totals.mT.contiguous()

    def sweep(self, subsets: Subsets) -> Tensor:
        """Walk down the ranks until every subset has given each scored row k neighbours."""
        trainer = self.trainer
        counts = torch.as_tensor(
            subsets.matrix.T.toarray(order="C"), device=trainer.device
        )  # (n, B)
        wanted = counts.new_full((self.m, len(subsets)), trainer.k)
        totals = trainer.votes.new_zeros(self.m, trainer.width, len(subsets))
        for rank, rows in enumerate(self.order):
            taken = counts.index_select(0, rows).clamp_(max=wanted)
            wanted -= taken
            totals.addcmul_(trainer.votes.index_select(0, rows)[..., None], taken[:, None])
            if rank % 4 == 3 and not wanted.amax():
                break
        totals = totals.permute(2, 1, 0).contiguous()
        if len(short := wanted.amax(0).nonzero()[:, 0].cpu().numpy()):
            totals[short] = self.sift(subsets.take(short))
        return totals


def _keys(scored: Points, points: Points, rows: Tensor) -> Tensor:
    """(scored, rows) int64 that sort by distance (rounded, to keep ties), then by row."""
    norms = scored.norms[:, None]
    squared = scored.beyond(points).add_(norms)
    squared.masked_fill_(squared < 1e-13 * norms, 0)
    return squared.float().view(torch.int32).long() << 32 | rows


def _smallest(keys: Tensor, count: int) -> Tensor:
    """The rows of each line's smallest keys. NumPy's vectorised sort is the faster on a CPU."""
    if not keys.is_cpu:
        return keys.topk(count, largest=False).indices
    array = keys.numpy()
    array = array if count == array.shape[1] else np.partition(array, count, axis=1)[:, :count]
    return torch.from_numpy(np.sort(array, axis=1) & 2**32 - 1)
