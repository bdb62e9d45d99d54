"""Rows in float64, for the squared distances that decide who is whose neighbour."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Matrix
from dataworth.data.matrices import flat, is_sparse, products, squared_norms


def origin_of(X: Matrix) -> Any:
    """Distances lose fewer digits near the origin. One wild row would drag a mean far away."""
    if is_sparse(X):
        return None
    return np.median(flat(X[:: 1 + len(X) // 500]), axis=0).astype(np.float64)


@dataclass(frozen=True)
class Points:
    X: Any  # a tensor, or a sparse matrix on the CPU
    norms: Tensor

    @classmethod
    def of(cls, X: Matrix, origin: Any, device: torch.device | str = "cpu") -> Self:
        X = X.astype(np.float64) if origin is None else flat(X) - origin
        norms = torch.as_tensor(squared_norms(X), device=device)
        return cls(X if is_sparse(X) else torch.as_tensor(X, device=device), norms)

    def __getitem__(self, rows: Tensor) -> "Points":
        index = rows if isinstance(self.X, Tensor) else rows.numpy()
        return Points(self.X[index], self.norms[rows])

    def beyond(self, other: "Points") -> Tensor:
        """(a, b) squared distances from these rows to the other's, less these rows' own norms."""
        if isinstance(other.X, Tensor):
            return torch.addmm(other.norms, self.X, other.X.T, alpha=-2)
        array = self.X.numpy() if isinstance(self.X, Tensor) else self.X
        table = np.ascontiguousarray(products(other.X, -2 * array).T)
        return torch.from_numpy(table).add_(other.norms)
