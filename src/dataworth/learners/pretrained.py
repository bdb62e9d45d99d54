"""Whether a module's weights were learnt or loaded, rather than just drawn."""

import torch
from torch import nn


def looks_pretrained(model: nn.Module, reseeded: nn.Module) -> bool:
    """`reseeded` is the same module built under another seed.

    Some layer must be the same in both, and must not look freshly drawn: torch draws the weights
    of a linear layer or a convolution evenly within 1 / sqrt(inputs), and training crosses that.
    """
    for layer, other in zip(model.modules(), reseeded.modules(), strict=False):
        weight = layer._parameters.get("weight")
        if weight is None or nn.parameter.is_lazy(weight) or weight.ndim < 2:
            continue
        if not torch.equal(weight, other._parameters["weight"]):  # type: ignore[arg-type]
            continue
        if isinstance(layer, nn.Embedding | nn.EmbeddingBag):
            if not weight.requires_grad:
                return True
        elif float(weight.detach().abs().max()) > 1.001 * weight[0].numel() ** -0.5:
            return True
    return False
