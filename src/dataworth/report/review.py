"""What a page needs, beside its listed rows, to save a review that `apply=` carries out."""

import hashlib
import json
from typing import TypedDict

from dataworth.report import rows
from dataworth.results.tables import Columns

NEEDED = ("id", "action", "label", "new_label")


class Review(TypedDict):
    names: list[str]  # the saved file's columns, after `accept`
    digest: str  # under which a browser keeps the decisions on just these changes
    unlisted: list[tuple[object, ...]]  # NEEDED of each change past those listed, if all fit


def review_of(changes: Columns, listed: int) -> Review:
    """`changes` are in order of rank, and the page lists the first `listed`."""
    lines = list(zip(*(rows.page_cells(name, changes[name]) for name in NEEDED), strict=True))
    fits = rows.page_bytes(lines[listed:]) <= rows.BYTES
    return Review(
        names=[*NEEDED, "reason", "rank"],
        digest=hashlib.sha256(json.dumps([listed, lines]).encode()).hexdigest()[:32],
        unlisted=lines[listed:] if fits else [],
    )
