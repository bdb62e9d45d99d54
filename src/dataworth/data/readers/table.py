"""`data=table`: the user's own CSV, workbook, Parquet, JSON or LIBSVM file."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from dataworth.data.dataset import Dataset
from dataworth.data.readers.tables.options import Options
from dataworth.data.without_labels import stand_in_targets, without_labels
from dataworth.errors import InputError
from dataworth.files import existing_file
from dataworth.settings import check_all

SETTINGS = {"pool": "data.path", "validation": "data.valid_path", "test": "data.test_path"}
STAND_IN = "dataworth: no target"  # a name that no column has


def table(
    path: str | None,
    valid_path: str | None,
    test_path: str | None,
    needs_targets: bool = True,
    **settings: Any,
) -> Dataset:
    if path is None:
        raise InputError("data=table needs a file: add data.path=FILE data.target=COLUMN.")
    given = zip(SETTINGS, (path, valid_path, test_path), strict=True)
    paths = {role: table_path(SETTINGS[role], str(p)) for role, p in given if p or role == "pool"}
    settings = {f.name: settings[f.name] for f in fields(Options) if f.name in settings}
    check_all("data.", settings, Options)

    from dataworth.data.readers.tables.build import build_dataset
    from dataworth.data.readers.tables.files import read_table
    from dataworth.data.readers.tables.libsvm import from_libsvm, is_libsvm

    options = Options(**settings)
    if is_libsvm(paths["pool"]):
        for setting in ("id", "group", "weight", "entity", "time", "drop", "embed"):
            if (named := getattr(options, setting)) not in (None, []) and named is not False:
                raise InputError(f"A LIBSVM file has no named columns: leave out data.{setting}.")
        return from_libsvm(paths, options.task)
    tables = {role: read_table(p, options) for role, p in paths.items()}
    if needs_targets or options.target is not None:
        return build_dataset(tables, options)
    for own in tables.values():
        own.cells.insert(own.cells.shape[1], STAND_IN, stand_in_targets(own.cells))
    data = build_dataset(tables, replace(options, target=STAND_IN, task="regression"))
    return without_labels(data)


def table_path(setting: str, path: str) -> Path:
    """A file that exists, or a folder of Parquet files."""
    folder = Path(path).expanduser()
    return folder if path and any(folder.glob("**/*.parquet")) else existing_file(setting, path)
