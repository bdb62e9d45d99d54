"""The result of `dataworth.diagnose`."""

from dataclasses import dataclass, field
from typing import Any

from dataworth.results.base import Result
from dataworth.results.tables import Columns


@dataclass(eq=False, repr=False, kw_only=True)
class Diagnosis(Result):
    """The verdict on top-k, the game's structure, and the defect for each size of pool or core.

    `verdict["topk"]` is `safe`, `doubtful` or `unsafe`, and `verdict["selector"]` is the advice.
    What was not asked for, or not reached, is empty.
    """

    command, kind, table = "diagnose", "Diagnosis", "defect.csv"
    summarised = (
        "defect",
        "k",
        "status",
        "fits",
        "seconds",
        "verdict",
        "structure",
        "guarantees",
        "notes",
    )

    defect: str
    k: int
    seconds: float = 0.0
    verdict: dict[str, Any] = field(default_factory=dict)
    structure: dict[str, Any] = field(default_factory=dict)
    guarantees: list[dict[str, str | float]] = field(default_factory=list)
    curve: Columns = field(default_factory=dict)

    @property
    def threats(self) -> list[str]:
        """The likely reasons why top-k is not safe. There are none where it is."""
        safety = self.verdict.get("topk")
        threats = [] if safety == "safe" else self.verdict.get("threats", [])
        return [threat["name"] for threat in threats if threat["present"]]

    def columns(self) -> Columns:
        return self.curve

    @classmethod
    def fields_in(cls, columns: Columns) -> dict[str, Any]:
        return {"curve": columns}
