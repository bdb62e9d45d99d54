"""The rule of succession, for the classes that a subset lacks."""

import torch
from torch import Tensor

from dataworth.arrays import Ints


def with_lacking(outputs: Tensor, counts: Ints) -> Tensor:
    """(b, K, m) outputs in which a class with none of the (b, classes) `counts` has the
    probability 1 / (rows + classes).
    """
    if counts.shape[1] <= 2 or counts.all():
        return outputs
    lacking = torch.as_tensor(counts == 0, device=outputs.device)[..., None]  # (b, K, 1)
    total = outputs.new_tensor(counts.sum(1) + counts.shape[1])[:, None, None]
    log_shares = outputs.masked_fill(lacking, -torch.inf).log_softmax(1)
    log_shares += torch.log1p(-lacking.sum(1, keepdim=True) / total)
    return torch.where(lacking, -total.log(), log_shares)
