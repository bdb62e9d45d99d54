"""An action that is shown no validation rows, in case those are no cleaner than the pool."""

from collections.abc import Iterator

from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence


class Unaided(Action):
    follows_clean_rows = False

    def __init__(self, inner: Action) -> None:
        self.inner, self.name, self.words = inner, inner.name, f"{inner.words}, unaided"

    def steps(self, evidence: Evidence) -> int:
        return self.inner.steps(evidence.unaided) if evidence.unaided else 0

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        assert evidence.unaided is not None
        return self.inner.changes(evidence.unaided)
