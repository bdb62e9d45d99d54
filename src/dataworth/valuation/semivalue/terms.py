"""What each subset adds to each row's semivalue."""

import numpy as np

from dataworth.arrays import Floats
from dataworth.games import Subsets
from dataworth.valuation.semivalue.surrogate import size_bands


class Terms:
    """A subset of size s adds u * inside[s] to each row in it and u * outside[s] to the others."""

    def __init__(self, weights: Floats) -> None:
        n = len(weights)
        sizes = np.arange(n + 1)
        below, above = np.append(0, weights), np.append(weights, 0)  # w[s-1], w[s]
        self.inside = below * n / np.maximum(sizes, 1)
        self.outside = -above * n / np.maximum(n - sizes, 1)
        self.norm = np.sqrt(below * self.inside - above * self.outside)  # rms over rows
        self.level = below - above  # the mean over rows

    def total(self, subsets: Subsets, amounts: Floats, power: int = 1) -> Floats:
        """(n,) sums over the subsets of (amount * coefficient) ** power."""
        inside = (amounts * self.inside[subsets.sizes]) ** power
        outside = (amounts * self.outside[subsets.sizes]) ** power
        gaps = np.repeat(inside - outside, subsets.sizes)
        return np.bincount(subsets.rows, gaps, subsets.n) + outside.sum()

    def totals(self, subsets: Subsets, table: Floats) -> Floats:
        """(columns, n) `total` of each column of a table that has a line for each subset."""
        inside, outside = (table * x[subsets.sizes, None] for x in (self.inside, self.outside))
        return (subsets.matrix.T @ (inside - outside) + outside.sum(0)).T

    def sampled(self, subsets: Subsets, table: Floats, law: Floats) -> Floats:
        """(columns, n) estimates of the terms of the sizes in `law`, from subsets drawn by it.

        Each column's mean by size is summed in closed form, which takes out most of the noise.
        """
        sizes = subsets.sizes
        _, band, counts = np.unique(size_bands(subsets.n)[sizes], False, True, True)
        knots, everyone = np.bincount(band, sizes) / counts, np.arange(subsets.n + 1)
        means = np.array(
            [np.interp(everyone, knots, np.bincount(band, x) / counts) for x in table.T]
        )
        remainders = (table - means.T[sizes]) / (len(subsets) * law[sizes, None])
        return self.totals(subsets, remainders) + (means @ (self.level * (law > 0)))[:, None]
