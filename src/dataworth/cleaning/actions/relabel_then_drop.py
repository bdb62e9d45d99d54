"""Relabel, and then drop the rows that still do harm: a noise model misses some mistakes."""

from collections.abc import Iterator

from dataworth.cleaning.actions.effects import dropped_in_rounds
from dataworth.cleaning.actions.relabel import relabelled
from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

MAX_SHARE = 0.25  # of the rows, dropped by the last round


class RelabelThenDrop(Action):
    name, words = "relabel_then_drop", "relabelling, then dropping"
    reads_effects = reads_suspects = True

    def steps(self, evidence: Evidence) -> int:
        return evidence.rounds // 2 * (evidence.has_clean_rows and evidence.has_suspects)

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        start = relabelled(evidence, 1.0)
        return dropped_in_rounds(
            evidence.with_labels(start.y), start, self.steps(evidence), MAX_SHARE
        )
