"""How well low values point to rows that are known to be bad."""

import numpy as np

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
