"""The selection paper's coverage instances."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from dataworth.arrays import Array
from dataworth.errors import InputError
from dataworth.games.coverage import Coverage, Tier
from dataworth.settings import Count, Natural, Positive, Rule, Share

Several = Annotated[int, Rule(lambda x: x >= 2, "a whole number, 2 or more")]


def coverage(sizes: Sequence[Count], weights: Sequence[Positive], need: Count) -> Coverage:
    """Equation (13), and the thresholded coverage of (21) when `need` is above 1."""
    if len(sizes) != len(weights) or not sizes:
        raise InputError("sizes and weights must be lists of one length: give one for each group.")
    return Coverage([Tier(1, *group, need) for group in zip(sizes, weights, strict=True)])


def shapley_failure(k: Several, epsilon: Share) -> Coverage:
    """Appendix B.2: the k copies of a slightly better archetype take the top k places."""
    return Coverage([Tier(1, k, 1.0), Tier(k, k, 1 - epsilon)], k)


def loo_failure(k: Several) -> Coverage:
    """Appendix B.3: every leave-one-out score is zero, and most players are nearly worthless."""
    return Coverage([Tier(1, k, 1.0), Tier(k, k**2, 1.0), Tier(k**3, k**2, k**-2)], k)


def pps_failure(k: Several) -> Coverage:
    """Appendix C.3: many poor groups hold most of the Shapley mass."""
    return Coverage([Tier(k, k**4, 1.0), Tier(k**4, k**4, k**-2)], k)


def kset_failure(k: Several) -> Coverage:
    """Proposition C.6: one small good group among k^10 poor players."""
    return Coverage([Tier(1, k, 1.0), Tier(k**4, k**6, k**-2)], k)


class Heterogeneous(Coverage):
    """k groups, of which the `good` ones pay 1/k once r0 of their players are present."""

    def __init__(self, good: Array, r0: int) -> None:
        k, self.r0 = len(good), r0
        super().__init__([Tier(1, k, 1 / k, r0 if pays else k + 1) for pays in good], k)


def heterogeneous(k: Several, need: Several | None, seed: Natural) -> Coverage:
    """Theorem 5.5: one group in `need` pays after `need` players, and the others never do."""
    need = need or max(2, int(k**0.5))
    if need > k:
        raise InputError(f"game.need={need} is more than k={k}: give {k} or less.")
    return Heterogeneous(np.random.default_rng(seed).random(k) < 1 / need, need)


def curved(k: Several, curvature: Share, epsilon: Share) -> Coverage:
    """Appendix B.2 with part of each player's worth made its own, so that κ is `curvature`."""
    tiers = shapley_failure(k, epsilon).tiers
    shared = [
        t._replace(weight=t.weight * curvature, own=t.weight * (1 - curvature)) for t in tiers
    ]
    return Coverage(shared, k)
