"""The user's own arrays, from an `.npz` file."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, Task, assemble
from dataworth.data.readers.tables.limits import check_bytes
from dataworth.data.split_rules import with_key_arrays
from dataworth.data.weights import with_arrays
from dataworth.data.without_labels import stand_in_targets, without_labels
from dataworth.errors import InputError, first_line, unknown
from dataworth.files import existing_file

ROLES = ("train", "valid", "test")
KEYS = [f"{part}_{role}" for role in ROLES for part in "Xy"]


def arrays(
    path: str | None,
    group: str | None,
    weight: str | None,
    task: Task | None,
    entity: str | None = None,
    time: str | None = None,
    needs_targets: bool = True,
) -> Dataset:
    if path is None:
        raise InputError("data=arrays needs a file: add data.path=FILE.npz.")
    file = existing_file("data.path", path)
    settings = {"group": group, "weight": weight, "entity": entity, "time": time}
    by_role = [_names(name) for name in (weight, entity, time)]
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as stored:
            assert stored.zip is not None
            check_bytes(file.name, sum(member.file_size for member in stored.zip.infolist()))
            # A misspelt X_valid would silently change what the values mean.
            for key in stored.keys() - {
                *KEYS,
                group,
                *(k for own in by_role for k in own.values()),
            }:
                if key.lower().startswith(("x_", "y_")):
                    raise unknown(f"array in {file.name}:", key, KEYS)
            for setting, name in settings.items():
                if name is not None and name not in stored:
                    raise unknown(f"array in {file.name}: data.{setting}", name, stored.keys())
            weights, entities, times = (
                {role: stored[key] for role, key in own.items() if key in stored} for own in by_role
            )
            found = {key: stored[key] for key in KEYS if key in stored}
            groups = None if group is None else stored[group]
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"data.path={path} cannot be read ({first_line(error)}): "
            "save it with numpy.savez, with text as str arrays and not objects."
        ) from error
    if has_no_targets := not needs_targets and not any(key.startswith("y") for key in found):
        found |= {f"y{key[1:]}": stand_in_targets(np.atleast_1d(X)) for key, X in found.items()}
        task = "regression"
    roles = [r for r in ROLES if r == "train" or f"X_{r}" in found or f"y_{r}" in found]
    for key in (f"{part}_{role}" for role in roles for part in "Xy"):
        if key not in found:
            raise InputError(f"data.path={path} has no array {key}: add it with numpy.savez.")
    pairs = {role: (found[f"X_{role}"], found[f"y_{role}"]) for role in roles}
    data = assemble(
        pairs["train"], pairs.get("valid"), pairs.get("test"), task=task, name=file.name
    )
    data = with_arrays(data.with_task_stated().with_groups(groups), weights, by_role[0])
    data = with_key_arrays(data, entities, times)
    return without_labels(data) if has_no_targets else data


def _names(name: str | None) -> dict[str, str]:
    """By role: `w_train` or `w` goes with `w_valid` and `w_test`."""
    stem = (name or "").removesuffix("_train")
    return {"pool": name, "validation": f"{stem}_valid", "test": f"{stem}_test"} if name else {}


def new_rows(file: Path) -> tuple[Array, Array | None]:
    """The arrays X and, if it is there, y."""
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as stored:
            assert stored.zip is not None
            check_bytes(file.name, sum(member.file_size for member in stored.zip.infolist()))
            return stored["X"], stored.get("y")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{file} cannot be read ({first_line(error)}): give an .npz with the arrays X and y."
        ) from error
