"""What a folder's saved result consists of."""

import csv
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from dataworth.results.manifest import read_manifest
from dataworth.results.migrations import FORMAT_1_FILES

SUMMARY, PAGE = "summary.json", "report.html"
SWEEP = "multirun.yaml"  # Hydra writes it to a sweep's folder
# The main table of each kind of result that was ever saved without a manifest.
_TABLES = {
    "Valuation": "values.csv",
    "Selection": "selection.csv",
    "Diagnosis": "defect.csv",
    "Training": "metrics.csv",
    "Experiment": "curves.csv",
    "Study": "study.csv",
}


def saved_summary(folder: Path) -> dict[str, Any]:
    """Empty if the folder has no `summary.json` of dataworth's."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
        if summary["format"] and summary["stored"]["result"]:
            return summary
    return {}


def saved_files(folder: Path) -> list[str]:
    """The names of the files that the folder's result was saved with."""
    listed = read_manifest(folder)
    return unlisted_files(folder) if listed is None else list(listed)


def unlisted_files(folder: Path) -> list[str]:
    """The files of a result without a manifest, as its summary implies them.

    There are no digests, so a table counts as edited if its rows or columns are not as stated.
    """
    summary = saved_summary(folder)
    if not summary or summary["stored"]["result"] not in _TABLES:
        return []
    stored, names = summary["stored"], [SUMMARY, PAGE]
    table = _TABLES[stored["result"]]
    header, *rows = csv_rows(folder / table) or [[]]
    if (len(rows), len(header)) == (stored["rows"], len(stored["columns"])):
        names.append(table)
    names += FORMAT_1_FILES.get(summary.get("method", ""), [])
    if stored["result"] == "Selection":
        held_out = sum(len(summary["held_out"].get(role, [])) for role in ("valid", "test"))
        counts = {"selected_rows.csv": stored["rows"], "held_out.csv": held_out}
        names += [name for name, n in counts.items() if n == len(csv_rows(folder / name)) - 1 > 0]
        names += [f"selected/{row[0]}" for row in rows if row]
    return names


def csv_rows(path: Path) -> list[list[str]]:
    """With the header. Empty if the file is not one that `write_table` could have written."""
    with suppress(OSError, ValueError, csv.Error), path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))
    return []
