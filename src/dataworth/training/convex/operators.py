"""Sparse features that the forms can multiply by as if they were tensors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from dataworth.arrays import Bools, Ints


class Shared:
    """(a, b), for all models. They lie side by side in a product, so its inner loop vectorises."""

    ndim = 2

    def __init__(self, transposed: csr_array) -> None:
        self.transposed, self.shape = transposed, transposed.shape[::-1]

    @cached_property
    def mT(self) -> "Shared":
        return Shared(self.transposed.T.tocsr())

    def square(self) -> "Shared":
        return Shared(self.transposed.power(2))

    def __rmatmul__(self, left: Tensor) -> Tensor:
        csr, table = self.transposed, _flipped(left.reshape(-1, self.shape[0]))
        cells, starts, weights = map(torch.from_numpy, (csr.indices, csr.indptr[:-1], csr.data))
        sums = torch.embedding_bag(table, cells, starts, False, 0, False, weights)[0]
        return _flipped(sums).view(*left.shape[:-1], -1)


def _flipped(table: Tensor) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(table.numpy().T))


@dataclass(frozen=True)
class Blocks:
    """(B, s, q): each model's own rows, on just the columns that they use, along one diagonal."""

    matrix: csr_array  # (B s, B q), or its transpose
    count: int
    ndim = 3

    @classmethod
    def of(cls, X: csr_array, rows: Ints, real: Bools) -> tuple[Self, Ints]:
        """For (B, s) padded rows: the blocks, and their (B, q) columns, padded at the front."""
        csr, count, r = X[rows[real]], len(rows), X.shape[1]
        lengths = np.zeros(real.shape, np.int64)
        lengths[real] = np.diff(csr.indptr)
        # With each entry's position in its last bits, a plain sort does the work of `argsort`.
        bits = csr.nnz.bit_length()
        keys = (np.repeat(np.arange(count) * r, lengths.sum(1)) + csr.indices) << bits
        keys |= np.arange(csr.nnz)
        keys.sort()
        cells = keys >> bits
        first = np.append(True, cells[1:] != cells[:-1])
        cells = cells[first]
        ends = cells.searchsorted(np.arange(1, count + 1) * r)
        widths = np.diff(ends, prepend=0)
        q = int(widths.max())
        places = np.arange(len(cells)) + np.repeat(np.arange(1, count + 1) * q - ends, widths)
        columns, indices = np.zeros(count * q, np.int64), np.empty(csr.nnz, np.int32)
        columns[places] = cells - np.repeat(np.arange(count) * r, widths)
        indices[keys & (1 << bits) - 1] = places.take(first.cumsum() - 1)
        starts = np.append(0, lengths.cumsum()).astype(np.int32)
        matrix = csr_array((csr.data, indices, starts), (real.size, count * q))
        return cls(matrix, count), columns.reshape(count, q)

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, columns = self.matrix.shape
        return self.count, rows // self.count, columns // self.count

    @cached_property
    def mT(self) -> "Blocks":
        return replace(self, matrix=self.matrix.T)

    def square(self) -> "Blocks":
        csr = self.matrix
        return replace(self, matrix=csr_array((csr.data**2, csr.indices, csr.indptr), csr.shape))

    def __rmatmul__(self, left: Tensor) -> Tensor:
        outputs = left.shape[1]
        sums = self.mT.matrix @ left.mT.reshape(-1, outputs).numpy()
        return torch.from_numpy(sums).view(self.count, -1, outputs).mT.contiguous()

    def index_select(self, _: int, models: Tensor) -> "Blocks":
        (_, s, q), kept = self.shape, models.numpy()
        csr = self.matrix[(kept[:, None] * s + np.arange(s)).ravel()]
        shifts = np.repeat((kept - np.arange(len(kept))) * q, np.diff(csr.indptr[::s]))
        indices = (csr.indices - shifts).astype(csr.indptr.dtype)
        return Blocks(
            csr_array((csr.data, indices, csr.indptr), (len(kept) * s, len(kept) * q)), len(kept)
        )

    def to_dense(self) -> Tensor:
        (count, s, q), csr = self.shape, self.matrix
        rows = csr_array((csr.data, csr.indices % q, csr.indptr), (count * s, q)).toarray()
        return torch.from_numpy(rows).view(count, s, q)
