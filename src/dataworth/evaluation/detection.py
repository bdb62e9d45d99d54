"""How well low values point to rows that are known to be bad, and which values are below zero."""

import numpy as np
from scipy.special import ndtr

from dataworth.arrays import Bools, Floats


def detection(values: Floats, bad: Bools) -> dict[str, float]:
    """`f1` is for as many of the lowest rows as are bad. Tied rows count in proportion."""
    bad, values = bad[np.isfinite(values)], values[np.isfinite(values)]
    if bad.all() or not bad.any():
        return {}
    edge = np.sort(values)[bad.sum() - 1]
    found = bad[values < edge].sum() + bad[values == edge].mean() * (
        bad.sum() - (values < edge).sum()
    )
    return {
        "auroc": auroc(-values, bad),
        "f1": float(found / bad.sum()),
        "f1_below_zero": float(2 * bad[values < 0].sum() / (bad.sum() + (values < 0).sum())),
    }


def auroc(scores: Floats, positive: Bools) -> float:
    others = np.sort(scores[~positive])
    beaten = others.searchsorted(scores[positive]) + others.searchsorted(scores[positive], "right")
    return float(beaten.mean() / 2 / len(others))


def chance_below_zero(values: Floats, stderr: Floats) -> Floats:
    """Under a normal sampling error. An exact value gives 0 or 1, and a missing one NaN."""
    sure = np.where(np.isnan(values), np.nan, values < 0)
    return np.where(stderr == 0, sure, ndtr(-values / np.where(stderr == 0, 1, stderr)))
