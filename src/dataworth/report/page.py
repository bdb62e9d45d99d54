"""`report.html`, one file that opens offline, and the shorter display for a notebook."""

import base64
import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from dataworth.data.dataset import Dataset
from dataworth.report.command import repeat_command
from dataworth.report.rows import Case, copies, plain, sheet
from dataworth.report.thumbnails import data_address
from dataworth.results.base import Summary
from dataworth.results.tables import Columns

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).with_name("templates")
TITLES = {
    "value": "What each row is worth",
    "clean": "What to change",
    "select": "Which rows to keep",
    "diagnose": "Can the scores be trusted?",
    "explain": "Which rows caused these predictions",
    "train": "How the model does",
}
DETAIL_ROWS = 200


class Shown(Protocol):
    """See `report.base.Report`."""

    table: ClassVar[str]
    rows_first: ClassVar[bool]
    about: Summary
    dataset: Dataset | None

    @property
    def pictures(self) -> dict[str, bytes]: ...
    def summary(self) -> Summary: ...
    def listed(self) -> Columns: ...
    def finding(self) -> str: ...
    def details(self) -> dict[str, Columns]: ...
    def cases(self) -> list[Case]: ...
    def metrics(self) -> dict[str, float | str]: ...


def page(result: Shown) -> str:
    summary, data = result.summary(), result.dataset
    shown, read = sheet(result.listed(), data), data.notes if data else []
    tells_of_copies = any("copies" in title for title in result.details())
    script = (TEMPLATES / "table.js").read_text(encoding="utf-8")
    return _template("report.html").render(
        **_common(result),
        title="What each source is worth" if summary.get("grouped") else TITLES[summary["command"]],
        source=data.name if data else result.about.get("data"),
        notes=[note for note in summary.get("notes") or [] if note not in read],
        read=read,
        sheet=shown,
        rows_first=shown.ranked or result.rows_first,
        table=result.table,
        copies=None if data is None or tells_of_copies else _copies(data),
        facts=_facts(result),
        command=repeat_command(summary["command"], result.about.get("overrides")),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def notebook(result: Shown) -> str:
    shown = sheet(result.listed(), result.dataset, most=10)
    return _template("notebook.html").render(**_common(result), sheet=shown)


def _common(result: Shown) -> dict[str, Any]:
    return {
        "finding": result.finding(),
        "details": {title: _small(columns) for title, columns in result.details().items()},
        "cases": result.cases(),
        "plots": {name: data_address(png, "png") for name, png in result.pictures.items()},
    }


def _small(columns: Columns) -> dict[str, Any]:
    rows = zip(*(list(column[:DETAIL_ROWS]) for column in columns.values()), strict=True)
    total = len(next(iter(columns.values()), ()))
    return {"names": list(columns), "rows": [list(map(plain, row)) for row in rows], "total": total}


def _copies(data: Dataset) -> dict[str, Any] | None:
    if (found := copies(data)) is None:
        return None
    sentence, columns = found
    pictures = columns.pop("picture").tolist() if "picture" in columns else []
    return _small(columns) | {"sentence": sentence, "pictures": pictures}


def _facts(result: Shown) -> dict[str, Any]:
    summary = result.summary()
    chosen = {key: summary[key] for key in ("method", "selector", "rows") if key in summary}
    facts: dict[str, Any] = result.about | chosen | result.metrics()
    return {k: plain(v) for k, v in facts.items() if not isinstance(v, Mapping | list | tuple)}


@functools.cache
def _template(name: str) -> "jinja2.Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["shown"] = _shown
    return environment.get_template(name)


def _shown(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:.0f}"
    return "" if cell is None else str(cell)
