"""What the user says about their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from dataworth.data.dataset import Task

Name = str | int  # a column's name or, if none is called that, its position
Kind = Literal["number", "category", "date", "text"]
Decimal = Literal["point", "comma"]
Separator = Literal["comma", "semicolon", "tab", "pipe", "space"]


@dataclass(frozen=True)
class Options:
    """The settings of `conf/data/table.yaml`. None leaves a matter to be found out."""

    target: Name | None = None
    id: Name | None = None
    group: Name | None = None
    weight: Name | None = None
    entity: Name | Literal[False] | None = None
    time: Name | None = None
    drop: Name | Sequence[Name] | None = None
    kinds: Mapping[Name, Kind] | None = None
    task: Task | None = None
    embed: str | None = None
    header: bool | None = None
    sheet: Name | None = None
    separator: Separator | None = None
    encoding: str | None = None
    decimal: Decimal | None = None
    day_first: bool | None = None
    missing: Sequence[str | float | None] | None = None
    merge_spellings: bool | None = None
    raw: bool = True
    # Not settings: what the pool's file shows as a whole, for columns that prove nothing.
    file_decimal: Decimal | None = "point"
    file_day_first: bool | None = None
