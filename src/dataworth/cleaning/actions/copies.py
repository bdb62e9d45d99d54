"""Drop rows that repeat another, and copies whose label most of their fellows contradict."""

from collections.abc import Iterator

import numpy as np

from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence


class DropCopies(Action):
    name, words = "copies", "dropping copies"
    follows_clean_rows = False

    def steps(self, evidence: Evidence) -> int:
        copies = evidence.problem.copies
        if copies.count.max() == 1:
            return 0
        return 3 if copies.conflict.any() else 1

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        data, copies = evidence.problem.data, evidence.problem.copies
        unchanged, votes = Change.none(data.pool.y), copies.count
        repeats = np.setdiff1d(np.arange(len(votes)), copies.distinct)
        reasons = [f"a copy of row {name}" for name in data.ids[copies.original[repeats]]]
        yield (without_repeats := unchanged.dropping(repeats, reasons))
        most = np.zeros_like(votes)
        np.maximum.at(most, copies.leader, votes)
        outvoted = np.flatnonzero(votes < most[copies.leader])
        for change in (unchanged, without_repeats):
            yield change.dropping(outvoted, "more of its copies have another label")
