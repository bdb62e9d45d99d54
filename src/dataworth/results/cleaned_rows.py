"""The user's own table or images, with the changes made."""

import shutil
from functools import partial
from itertools import compress
from pathlib import Path, PurePosixPath

import numpy as np

from dataworth.arrays import Array, Bools
from dataworth.data.conversations import conversations, write_json_lines
from dataworth.data.dataset import Dataset
from dataworth.results.manifest import Writer
from dataworth.results.tables import Columns, write_table


def cleaned_files(
    data: Dataset, keep: Bools, labels: Array, relabelled: Bools
) -> dict[str, Writer]:
    """The arrays have all of the user's rows, unlabelled ones included."""
    if items := conversations(data.pool):
        return {"cleaned.jsonl": partial(write_json_lines, items=list(compress(items, keep)))}
    if data.cells is not None:
        columns = _table(data, labels, relabelled)
        return {
            "cleaned.csv": partial(write_table, columns={k: c[keep] for k, c in columns.items()})
        }
    return {} if data.pictures is None else _images(data, keep, labels, relabelled)


def _table(data: Dataset, labels: Array, relabelled: Bools) -> Columns:
    from dataworth.data.readers.tables.table_encoder import TableEncoder

    assert data.cells is not None and isinstance(data.encoder, TableEncoder)
    columns, blank = {}, data.unlabelled
    for place, (name, cells) in enumerate(data.cells.items()):
        others = None if blank is None or blank.cells is None else blank.cells.iloc[:, place]
        own = np.array(cells.to_numpy(object))
        columns[str(name)] = data.listed(own, None if others is None else others.to_numpy(object))
    target = list(columns.values())[data.encoder.target]
    if data.n_classes:  # spelt as the first row of that class spells it
        cells = data.cells.iloc[::-1, data.encoder.target]
        spelt = dict(zip(data.labels[::-1].tolist(), cells, strict=True))
        target[relabelled] = [spelt.get(label, label) for label in labels[relabelled].tolist()]
    elif getattr(getattr(data.encoder.labels, "format", None), "decimal", None) == "comma":
        target[relabelled] = [str(number).replace(".", ",") for number in labels[relabelled]]
    else:
        target[relabelled] = labels[relabelled]
    return columns


def _images(data: Dataset, keep: Bools, labels: Array, relabelled: Bools) -> dict[str, Writer]:
    assert data.pictures is not None
    root = Path(data.pictures[0]).parents[len(PurePosixPath(data.ids[0]).parts) - 1]
    names, files = data.listed_ids, dict[str, Writer]()
    sources = data.listed(data.pictures, "")
    # Rows that stay come first, so that one which moves never takes the name of another.
    for row in [*np.flatnonzero(keep & ~relabelled), *np.flatnonzero(relabelled)]:
        name = PurePosixPath(names[row])
        if relabelled[row]:
            was, name = name.parts[0], PurePosixPath(labels[row], *name.parts[1:])
            while f"cleaned/{name}" in files:
                name = name.with_name(f"{was}_{name.name}")
        files[f"cleaned/{name}"] = partial(shutil.copyfile, sources[row] or root / names[row])
    return files
