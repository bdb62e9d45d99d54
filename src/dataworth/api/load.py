"""`dataworth.load`"""

import csv
import json
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

from dataworth import report
from dataworth.errors import InputError, first_line
from dataworth.results.tables import FORMAT, read_table
from dataworth.report.base import Result
from dataworth.results.saved import SWEEP, saved_files
from dataworth.report.valuation import Valuation
from dataworth.valuation.pricing.valuer import FILE as VALUER
from dataworth.valuation.pricing.valuer import Valuer


def load(folder: str | Path) -> Any:
    """The result that a command or `result.save` wrote to `folder`. No stored code is run."""
    path = Path(folder).expanduser()
    if (path / SWEEP).is_file():
        raise InputError(f"{folder} is a sweep: name one of its jobs, such as {path / '0'}.")
    if not (path / "summary.json").is_file():
        raise InputError(f"{folder} has no summary.json: name the folder of a finished run.")
    try:
        summary = json.loads((path / "summary.json").read_text(encoding="utf-8"))
        if summary["format"] != FORMAT:
            raise InputError(
                f"{folder} has format {summary['format']} and this version reads format {FORMAT}: "
                "load it with the version that wrote it."
            )
        stored = summary.pop("stored")
        kind = _kinds()[stored["result"]]
        columns = read_table(path / kind.table, stored["columns"])
        if any(len(column) != stored["rows"] for column in columns.values()):
            raise ValueError(f"{kind.table} no longer has the rows that it was saved with")
        result = kind.restore(summary, columns)
        if isinstance(result, Valuation) and VALUER in saved_files(path):
            result.valuer = Valuer.load(path) if (path / VALUER).exists() else None
        return result
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise InputError(
            f"{folder} is damaged or was edited ({first_line(error)}): run the command again."
        ) from error


def _kinds() -> dict[str, type[Result]]:
    for module in pkgutil.iter_modules(report.__path__):
        import_module(f"{report.__name__}.{module.name}")
    kinds = list(Result.__subclasses__())
    for kind in kinds:
        kinds += kind.__subclasses__()
    return {kind.__name__: kind for kind in kinds}
