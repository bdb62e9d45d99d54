"""An action proposes changes of growing size. It never judges them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from dataworth.budget import Cost
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence


class Action(ABC):
    name: str
    words: str  # what it does, as the subject of a sentence
    follows_clean_rows: ClassVar[bool] = True
    reads_effects: ClassVar[bool] = False  # where there are clean rows
    reads_suspects: ClassVar[bool] = False  # whose cost is paid once, for all actions
    is_default: ClassVar[bool] = False  # seldom far from the best, so others must clearly beat it

    @abstractmethod
    def steps(self, evidence: Evidence) -> int:
        """How many changes it proposes at most. 0 where it does not apply."""

    @abstractmethod
    def changes(self, evidence: Evidence) -> Iterator[Change]:
        """The smallest first. A step means the same on every fold, so that folds can choose it."""

    def cost(self, evidence: Evidence) -> Cost:
        """Of proposing one change."""
        reads = self.reads_effects and evidence.has_clean_rows
        return evidence.effects.cost if reads else Cost(0, 0.0)
