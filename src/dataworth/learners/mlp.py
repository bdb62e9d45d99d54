"""A multilayer perceptron."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dataworth.learners.network import Network
from dataworth.settings import Count, Fraction
from dataworth.training.networks.shape import Shape

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class Mlp(Network):
    hidden: Sequence[Count] | Count
    dropout: Fraction

    def model(self, shape: Shape) -> "nn.Module":
        from torch import nn

        from dataworth.learners.layers import head

        layers: list[nn.Module] = [nn.Flatten()]
        width = math.prod(shape.features)
        for wider in self.hidden if isinstance(self.hidden, Sequence) else [self.hidden]:
            layers += [nn.Linear(width, wider), nn.ReLU()]
            layers += [nn.Dropout(self.dropout)] if self.dropout else []
            width = wider
        return nn.Sequential(*layers, *head(width, shape))
