"""Saving a result to a folder, and loading it. No stored code is run."""

import csv
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from dataworth.data.dataset import Dataset
from dataworth.data.row_order import order_digests
from dataworth.errors import InputError, first_line
from dataworth.files import write_text
from dataworth.results.base import Result
from dataworth.results.cleaning import Cleaning
from dataworth.results.diagnosis import Diagnosis
from dataworth.results.experiments import Experiment, Study
from dataworth.results.explanation import Explanation
from dataworth.results.manifest import ResultFolder
from dataworth.results.migrations import migrated
from dataworth.results.saved import (
    PAGE,
    SUMMARY,
    SWEEP,
    csv_rows,
    saved_files,
    saved_summary,
    unlisted_files,
)
from dataworth.results.selection import Selection
from dataworth.results.tables import FORMAT, read_table, summary_text, types_of, write_table
from dataworth.results.training import Training
from dataworth.results.valuation import Valuation
from dataworth.valuation.pricing.valuer import FILE as VALUER
from dataworth.valuation.pricing.valuer import Valuer

_KINDS = (Valuation, Cleaning, Selection, Diagnosis, Explanation, Training, Experiment, Study)
KINDS = {kind.kind: kind for kind in _KINDS}


def save(result: Result, path: Path, finding: str, page: Callable[[], str] | None) -> None:
    """Replace the folder's earlier result. With no `page`, write only the table and the summary."""
    if (path / SWEEP).exists():
        raise InputError(f"{path} holds a sweep: save to another folder.")
    columns, data = result.columns(), result.dataset
    if data is not None and "id" in columns:
        result.about["row_order"] = order_digests(data)
    rows = len(next(iter(columns.values()), ()))
    stored = {"result": result.kind, "rows": rows, "columns": types_of(columns)}
    summary = summary_text({"finding": finding} | result.summary() | {"stored": stored})
    files = (result.extra_files() if page else {}) | {
        **{f"{name}.npy": partial(np.save, arr=getattr(result, name)) for name in result.arrays},
        result.table: partial(write_table, columns=columns),
        SUMMARY: partial(write_text, text=summary),
    }
    target = ResultFolder(path, unlisted_files, _inputs_in(path, data))
    target.require_free([PAGE])
    # A result that was loaded from here cannot write the user's rows again, so they stay.
    earlier, now = saved_summary(path), json.loads(summary)
    earlier = earlier and migrated(earlier) | {key: now[key] for key in ("format", "finding")}
    target.replace(files, keep=target.digests.keys() - {PAGE} if earlier == now else ())
    if page:  # last, so that a failure in drawing loses nothing
        target.replace({PAGE: partial(write_text, text=page())}, keep=target.digests)


def load(folder: str | Path) -> Result:
    path = Path(folder).expanduser()
    if (path / SWEEP).is_file():
        raise InputError(f"{folder} is a sweep: name one of its jobs, such as {path / '0'}.")
    if not (path / SUMMARY).is_file():
        raise InputError(f"{folder} has no {SUMMARY}: name the folder of a finished run.")
    try:
        return _read(path)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, csv.Error) as error:
        raise InputError(
            f"{folder} is damaged or was edited ({first_line(error)}): run the command again."
        ) from error


def _read(path: Path) -> Result:
    summary = json.loads((path / SUMMARY).read_text(encoding="utf-8"))
    if summary["format"] not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {summary['format']} and this version reads up to {FORMAT}: "
            "load it with the version that wrote it."
        )
    summary = migrated(summary)
    stored = summary.pop("stored")
    kind = KINDS[stored["result"]]
    columns = read_table(path / kind.table, stored["columns"])
    if any(len(column) != stored["rows"] for column in columns.values()):
        raise ValueError(f"{kind.table} no longer has the rows that it was saved with")
    result = kind.restore(summary, columns)
    for name in kind.arrays:
        setattr(result, name, np.load(path / f"{name}.npy", allow_pickle=False))
    if isinstance(result, Valuation) and VALUER in saved_files(path) and (path / VALUER).exists():
        result.valuer = Valuer.load(path)
    return result


def _inputs_in(folder: Path, data: Dataset | None) -> list[Path]:
    """The files that `data` may have been read from. A table is known by its name and length."""
    if data is None:
        return []
    if data.pictures is not None:
        return list(map(Path, data.pictures))
    rows = len(data.pool) + (0 if data.unlabelled is None else len(data.unlabelled.ids))
    table = folder / data.name
    return [table] if table.suffix == ".csv" and len(csv_rows(table)) == rows + 1 else []
