"""Drop the rows whose labels are most likely wrong."""

from collections.abc import Iterator

import numpy as np

from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

MULTIPLES = (0.3, 0.7, 1.0, 1.3)  # of the expected number of wrong labels
MAX_SHARE = 0.7


class DropSuspects(Action):
    name, words = "suspects", "dropping doubtful labels"
    reads_suspects = True

    def steps(self, evidence: Evidence) -> int:
        return len(MULTIPLES) * evidence.has_suspects

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        suspects, y = evidence.suspects, evidence.problem.data.pool.y
        for multiple in MULTIPLES:
            count = min(multiple * suspects.p_wrong.sum(), MAX_SHARE * len(y))
            rows = suspects.order[: int(np.ceil(count))]
            yield Change.none(y).dropping(rows, suspects.reasons(rows))
