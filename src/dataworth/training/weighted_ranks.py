"""AUROC and average precision under sample weights, where a rank is a sum of weights.

Scores are (B, C, m), members (C, m) and weights (m,), all above 0. Results are (B, C).
"""

import torch
from torch import Tensor


def auroc(scores: Tensor, members: Tensor, weights: Tensor) -> Tensor:
    inside, outside, first, last = _ordered(scores, members, weights)
    above = outside.cumsum(-1)
    # Each member beats the others below its run of equal scores, and half of those within it.
    beaten = above[..., -1:] - ((above - outside).gather(-1, first) + above.gather(-1, last)) / 2
    return (inside * beaten).sum(-1) / (inside.sum(-1) * above[..., -1])


def average_precision(scores: Tensor, members: Tensor, weights: Tensor) -> Tensor:
    inside, outside, _, last = _ordered(scores, members, weights)
    precision = inside.cumsum(-1) / (inside + outside).cumsum(-1)
    return (inside * precision.gather(-1, last)).sum(-1) / inside.sum(-1)


def _ordered(scores: Tensor, members: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
    """By falling score: the members' weights, the others', and where each run of ties starts
    and ends."""
    ordered, order = scores.sort(descending=True)
    inside = (members * weights).expand_as(order).gather(-1, order)
    m, changes = len(weights), ordered[..., 1:] != ordered[..., :-1]
    places, edge = torch.arange(m, device=scores.device), torch.ones_like(order[..., :1]).bool()
    first = (places * torch.cat([edge, changes], -1)).cummax(-1).values
    last = torch.where(torch.cat([changes, edge], -1), places, m).flip(-1).cummin(-1).values
    return inside, weights[order] - inside, first, last.flip(-1)
