"""Give the rows whose labels are most likely wrong their likeliest label."""

from collections.abc import Iterator

import numpy as np

from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

SHARES = (0.3, 0.7, 1.0)  # of the rows whose labels are more likely wrong than right


class Relabel(Action):
    name, words = "relabel", "relabelling"
    reads_suspects = True

    def steps(self, evidence: Evidence) -> int:
        return len(SHARES) * evidence.has_suspects

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        return (relabelled(evidence, share) for share in SHARES)


def relabelled(evidence: Evidence, share: float) -> Change:
    suspects, y = evidence.suspects, evidence.problem.data.pool.y
    disputed = suspects.order[((suspects.suggested != y) & suspects.is_likely)[suspects.order]]
    rows = disputed[: int(np.ceil(share * len(disputed)))]
    return Change.none(y).relabelling(rows, suspects.suggested[rows], suspects.reasons(rows))
