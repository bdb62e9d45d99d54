"""Give the rows whose labels are most likely wrong their likeliest label."""

from collections.abc import Iterator

import numpy as np

from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

SHARES = (0.25, 0.5, 0.75, 1.0)  # of the rows for which another label is suggested


class Relabel(Action):
    name, words = "relabel", "relabelling"

    def steps(self, evidence: Evidence) -> int:
        return len(SHARES) * evidence.has_suspects

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        suspects, y = evidence.suspects, evidence.problem.data.pool.y
        disputed = suspects.order[(suspects.suggested != y)[suspects.order]]
        for share in SHARES:
            rows = disputed[: int(np.ceil(share * len(disputed)))]
            reasons = [f"the label is wrong with chance {p:.0%}" for p in suspects.p_wrong[rows]]
            yield Change.none(y).relabelling(rows, suspects.suggested[rows], reasons)
