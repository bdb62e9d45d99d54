"""Relabel the rows that are likely wrong, and drop those that are merely in doubt."""

from collections.abc import Iterator

from dataworth.cleaning.actions.relabel import relabelled
from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

MIN_DOUBT = 0.2  # the chance of a wrong label, from which a row is dropped


class Repair(Action):
    name, words = "repair", "relabelling, and dropping if in doubt"
    reads_suspects = is_default = True

    def steps(self, evidence: Evidence) -> int:
        return int(evidence.has_suspects)

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        suspects, change = evidence.suspects, relabelled(evidence, 1.0)
        doubted = (suspects.p_wrong > MIN_DOUBT) & (change.ranks == 0)
        rows = suspects.order[doubted[suspects.order]]
        yield change.dropping(rows, suspects.reasons(rows))
