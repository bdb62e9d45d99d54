"""Theorems 2.6 and 4.3 and Remark 5.2, given only where their conditions are known to hold."""

import math
from dataclasses import dataclass

from dataworth.diagnostics.structure import Structure


@dataclass(frozen=True)
class Guarantee:
    """The rule reaches at least `share` * OPT - `slack`, both counted from the empty set."""

    rule: str
    source: str
    share: float
    slack: float


def curvature_shares(kappa: float) -> dict[str, float]:
    """Theorem 4.3 as printed."""
    return {"loo": 1 - math.exp(-(1 - kappa)), "shapley": 1 - math.exp(-((1 - kappa) ** 2))}


def guarantees(found: Structure, k: int) -> tuple[list[Guarantee], str]:
    """The guarantees that apply, and a sentence on those that do not."""
    if found.loss:
        return [], "No guarantee applies: adding a row can lower the utility."
    if not found.exact:
        return [], "No guarantee is given: a sample cannot show that the conditions hold."
    eps, kept = found.defect, 1 - found.curvature
    share = 1 - (1 - 1 / k) ** k
    holding = [
        Guarantee("greedy", "Remark 5.2" if eps else "Theorem 2.6", share, share * (k - 1) * eps)
    ]
    if not kept:
        return holding, "Top-k has no guarantee: the curvature is 1."
    for steps, (method, printed) in enumerate(curvature_shares(found.curvature).items(), 1):
        rule = f"top-k by {method}"
        if eps:
            holding.append(Guarantee(rule, "Remark 5.2", kept, (kept * (k - 1) + steps * k) * eps))
        else:
            holding.append(Guarantee(rule, "Theorem 4.3", printed, 0.0))
            holding.append(Guarantee(rule, "Theorem 4.3, sharpened", kept, 0.0))
    return holding, "The guarantees for top-k need exact scores."
