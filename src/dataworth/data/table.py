"""`data=table`: the user's own CSV, workbook, Parquet, JSON or LIBSVM file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from dataworth.data.dataset import Dataset, Task
from dataworth.errors import InputError
from dataworth.files import existing_file

SETTINGS = {"pool": "data.path", "validation": "data.valid_path", "test": "data.test_path"}


def table(
    path: str | None,
    target: str | int | None,
    valid_path: str | None,
    test_path: str | None,
    id: str | int | None,
    group: str | int | None,
    drop: str | int | Sequence[str | int] | None,
    kinds: Any,
    task: Task | None,
    embed: str | None,
    header: bool | None,
    sheet: str | int | None,
    separator: Literal["comma", "semicolon", "tab", "pipe", "space"] | None,
    encoding: str | None,
    decimal: Literal["point", "comma"] | None,
    day_first: bool | None,
) -> Dataset:
    if path is None:
        raise InputError("data=table needs a file: add data.path=FILE data.target=COLUMN.")
    paths = {r: p for r, p in zip(SETTINGS, (path, valid_path, test_path), strict=True) if p}
    for role, given in paths.items():  # before the readers load, which takes a second
        existing_file(SETTINGS[role], given)

    from dataworth.data.tables.files import Form, table_in, unpacked
    from dataworth.data.tables.frames import Plan, encoded
    from dataworth.data.tables.libsvm import from_libsvm, is_libsvm

    contents = {role: unpacked(SETTINGS[role], given) for role, given in paths.items()}
    if is_libsvm(contents["pool"]):
        for setting, value in {"id": id, "group": group, "drop": drop, "embed": embed}.items():
            if value not in (None, []):
                raise InputError(f"A LIBSVM file has no named columns: leave out data.{setting}.")
        return from_libsvm(contents, Path(path).name, task)
    form = Form(target, header, sheet, separator, encoding)
    tables = {role: table_in(contents.pop(role), Path(p).name, form) for role, p in paths.items()}
    if target is None:
        names = list(map(str, tables["pool"].cells.columns))
        listed = ", ".join(repr(name)[1:-1] for name in names[-30:])
        raise InputError(f"Name the column of labels with data.target=COLUMN, one of: {listed}.")
    return encoded(tables, Plan(target, id, group, drop, kinds, task, embed, decimal, day_first))
