"""QR factors of many small matrices, which CUDA would otherwise take one at a time."""

import torch
from torch import Tensor


def batched_qr(A: Tensor) -> tuple[Tensor, Tensor]:
    """Q (B, r, s) with orthonormal columns and triangular R (B, s, s), of A (B, r, s), r >= s."""
    if A.is_cpu or len(A) <= A.shape[2]:
        return torch.linalg.qr(A)
    return householder_qr(A)


def householder_qr(A: Tensor) -> tuple[Tensor, Tensor]:
    """The same by a loop over the s columns, each step of which serves the whole batch."""
    count, r, s = A.shape
    R, normals = A.clone(), []
    for j in range(s):
        normal = R[:, j:, j : j + 1].clone()  # (B, r - j, 1) of the mirror that clears column j
        normal[:, :1] += normal.norm(dim=1, keepdim=True).copysign(normal[:, :1])
        length = normal.norm(dim=1, keepdim=True)
        normals.append(torch.where(length > 0, normal / length, 0))  # padding gives zero columns
        _reflect(R[:, j:, j:], normals[j])
    Q = torch.eye(r, s, dtype=A.dtype, device=A.device).repeat(count, 1, 1)
    for j in reversed(range(s)):
        _reflect(Q[:, j:, j:], normals[j])
    return Q, R[:, :s].triu()


def _reflect(block: Tensor, normal: Tensor) -> None:
    block.addcmul_(normal, normal.mT @ block, value=-2)
