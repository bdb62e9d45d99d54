"""Pricing new rows with a valuer, with no retraining."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, assemble
from dataworth.data.devices import using_device
from dataworth.data.given import DATA_KEYWORDS, dataset_from_inputs, plain
from dataworth.data.load import as_in_format_1, load
from dataworth.data.readers.image_encoder import ImageEncoder
from dataworth.data.readers.table import table_path
from dataworth.data.readers.tables.build import labelled, row_ids
from dataworth.data.readers.tables.files import read_table
from dataworth.data.readers.tables.frames import as_table
from dataworth.data.readers.tables.layout import Table
from dataworth.data.readers.tables.libsvm import read_libsvm
from dataworth.data.readers.tables.spellings import family
from dataworth.data.readers.tables.table_encoder import TableEncoder
from dataworth.data.sparse import SparseEncoder, dense
from dataworth.errors import InputError, first_line
from dataworth.files import existing_file
from dataworth.jobs.base import Plan, Runtime
from dataworth.results.valuation import Valuation
from dataworth.valuation.base import Meaning
from dataworth.valuation.pricing.valuer import Valuer, fingerprint

READERS = ("table", "images")  # the kinds of data that a valuer of format 1 reads again


def plan(valuer: str | None, path: str | None, device: str) -> Plan:
    """For `price.valuer` and `price.path`."""
    if valuer is None or path is None:
        raise InputError("Pricing needs both price.valuer=RUN_FOLDER and price.path=NEW_ROWS.")

    def run(_: Runtime) -> Valuation:
        with using_device(device):
            return price(str(valuer), str(path), None, None, {})

    return Plan("price", run)


def price(
    source: Valuation | Valuer | str | Path,
    X: object,
    y: object,
    pool: object,
    keywords: Mapping[str, object],
) -> Valuation:
    """See `dataworth.price`."""
    valuer = source.valuer if isinstance(source, Valuation) else source
    if valuer is None:
        raise InputError(
            'This result holds no valuer: value rows with method="distributional", '
            "or give the folder of such a run."
        )
    valuer = valuer if isinstance(valuer, Valuer) else Valuer.load(valuer)
    if isinstance(X, str | Path):
        return price_file(valuer, X)
    if keywords and pool is None:
        raise InputError(f"{next(iter(keywords))}= describes pool=: give that too, or neither.")
    if pool is not None and (not isinstance(pool, tuple) or len(pool) != 2):
        raise InputError("pool must be a pair: give pool=(X, y).")
    if pool is None or not valuer.source:
        return price_rows(valuer, X, y)
    about = {key: x for key, x in keywords.items() if key in DATA_KEYWORDS and x is not None}
    about |= {"test": X if y is None else (X, y), "entity": False}  # format 1 took none
    return price_test_rows(valuer, dataset_from_inputs(pool[0], pool[1], valuer.task, **about))


def price_file(valuer: Valuer, path: str | Path) -> Valuation:
    """New rows from a table, a LIBSVM file, a folder of images or an `.npz`, as the pool's were."""
    encoder, notes = valuer.encoder, list[str]()
    if (settings := valuer.source.get("data")) is not None:
        # A name from the file picks one of our readers. Its `_target_` could name any function.
        if settings.get("name") not in READERS:
            raise InputError("The valuer names no known kind of data: value the rows again.")
        options = {key: value for key, value in settings.items() if key != "_target_"}
        return price_test_rows(
            valuer, load(as_in_format_1(options), valuer.task, test_path=str(path))
        )
    if isinstance(encoder, TableEncoder):
        table = read_table(table_path("price.path", str(path)), encoder.options)
        return _price_table(valuer, encoder, table)
    if isinstance(encoder, ImageEncoder):
        X, folders, ids = encoder.read(path, notes)
        spelt = {spell(name): name for spell in (family, str) for name in valuer.classes or []}
        labels = [spelt.get(name, spelt.get(family(name), name)) for name in folders.tolist()]
        return _priced(valuer, X, np.array(labels), ids, notes)
    if isinstance(encoder, SparseEncoder) and encoder.libsvm:
        return price_rows(
            valuer, *read_libsvm(existing_file("price.path", str(path)), encoder.width)
        )
    try:
        with open(Path(path).expanduser(), "rb") as file, np.lib.npyio.NpzFile(file) as stored:
            X, y = stored["X"], stored["y"]
    except Exception as error:  # a file that is no archive fails in many ways
        raise InputError(
            f"{path} cannot be read ({first_line(error)}): this valuer takes an .npz with X and y."
        ) from error
    return price_rows(valuer, X, y)


def price_rows(valuer: Valuer, X: Any, y: Any) -> Valuation:
    """New rows as a Python caller holds them. A table may hold its own labels."""
    encoder, X, y = valuer.encoder, plain(X), plain(y)
    if isinstance(encoder, TableEncoder):
        target = encoder.names[encoder.target]
        features = [name for name in encoder.names if name != target]
        return _price_table(valuer, encoder, as_table(X, y, features, target, ""))
    if valuer.source.get("encoded"):
        raise InputError(
            "This valuer was saved without its encoder, by an earlier version: give the rows that "
            "it learnt from to dataworth.price as pool=(X, y)."
        )
    if np.ndim(y) != 1:
        raise InputError("A row's price depends on its label: give X and y, with one label a row.")
    if isinstance(encoder, SparseEncoder):
        X = encoder.transform(X)
    # Only the features are checked here. New rows may well be all of one class.
    X = X.toarray() if issparse(X) else X
    checked = assemble((X, np.zeros(len(y))), task="regression").pool.X
    return _priced(valuer, checked, np.array(list(y)))


def price_test_rows(valuer: Valuer, data: Dataset) -> Valuation:
    """For format 1: `data` is the valuer's pool, read again with the new rows as its test rows."""
    data = dense(data)
    then, now = np.array(valuer.source["pool"]), np.array(fingerprint(data))
    if np.linalg.norm(now - then) > 1e-3 * np.linalg.norm(then):
        raise InputError(
            "The rows that the valuer learnt from have changed, so new rows cannot be encoded as "
            "they were: restore them, or value them again."
        )
    assert data.test is not None
    y = data.test.y if data.classes is None else data.classes[data.test.y]
    notes = [note for note in data.notes if "left out" in note]
    return _priced(valuer, data.test.X, y, data.test_ids, notes)


def _price_table(valuer: Valuer, encoder: TableEncoder, table: Table) -> Valuation:
    columns, notes = encoder.columns(table), list(table.notes)
    rows, y = labelled(encoder.labels, columns, "new", notes)
    X = encoder.transform(table, rows, notes)
    y = y if valuer.classes is None else np.array(valuer.classes)[y]
    return _priced(valuer, X, y, row_ids(columns)[rows], notes)


def _priced(
    valuer: Valuer, X: Array, y: Array, ids: Array | None = None, notes: Sequence[str] = ()
) -> Valuation:
    start = time.perf_counter()
    values, stderr = valuer.predict(valuer.numbered(X, y))
    return Valuation(
        ids=np.arange(len(y)) if ids is None else ids,
        labels=y,
        values=values,
        stderr=stderr,
        method="valuer",
        status="predicted",
        meaning=Meaning(**valuer.meaning) if valuer.meaning else Meaning(None, None),
        about={"data": "new rows"},
        seconds=time.perf_counter() - start,
        notes=[f"The valuer has a held-out R² of {valuer.r2:.2f}.", *notes],
        facts={"held_out_r2": valuer.r2},
    )
