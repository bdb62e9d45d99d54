"""Writing a run's files."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dataworth.arrays import Array

FORMAT = 1  # the version of a run folder's layout

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_text(path: Path, text: str) -> None:
    """The file appears whole or not at all."""
    unfinished = path.with_name(path.name + ".part")
    try:
        unfinished.write_text(text, encoding="utf-8", newline="")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_table(path: Path, columns: Mapping[str, Array]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(
        zip(*(map(_cell, column.tolist()) for column in columns.values()), strict=True)
    )
    write_text(path, text.getvalue())


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    text = json.dumps(_plain({"format": FORMAT, **summary}), indent=2, ensure_ascii=False)
    write_text(folder / "summary.json", text + "\n")


def _cell(value: object) -> object:
    """A gap for NaN, and an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, str) and value.lstrip("' ").startswith(tuple("=+-@\t\r")):
        return value if _NUMBER.fullmatch(value) else "'" + value
    return value


def _plain(value: Any) -> Any:
    """Strict JSON, which has no NumPy types, NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
