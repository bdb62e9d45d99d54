"""Pricing new rows with a valuer, with no retraining."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, assemble
from dataworth.data.load import load
from dataworth.data.sparse import dense
from dataworth.errors import InputError, first_line
from dataworth.results.valuation import Valuation
from dataworth.valuation.pricing.valuer import Valuer, fingerprint

READERS = ("table", "images")  # the kinds of data that have to be encoded


def remember_source(valuer: Valuer, settings: Mapping[str, Any]) -> None:
    """Keep how a file was read, so that new rows can be read in the same way from any folder."""
    if settings.get("name") in READERS:
        paths = {k: v for k, v in settings.items() if k in ("path", "valid_path") and v}
        whole = {key: str(Path(path).expanduser().resolve()) for key, path in paths.items()}
        valuer.source["data"] = {**settings, **whole}


def price_file(valuer: Valuer, path: str | Path) -> Valuation:
    if (settings := valuer.source.get("data")) is not None:
        # A name from the file picks one of our readers. Its `_target_` could name any function.
        if settings.get("name") not in READERS:
            raise InputError("The valuer names no known kind of data: value the rows again.")
        options = {key: value for key, value in settings.items() if key != "_target_"}
        return price_test_rows(valuer, load(options, valuer.task, test_path=str(path)))
    try:
        with open(Path(path).expanduser(), "rb") as file, np.lib.npyio.NpzFile(file) as stored:
            X, y = stored["X"], stored["y"]
    except Exception as error:  # a file that is no archive fails in many ways
        raise InputError(
            f"{path} cannot be read ({first_line(error)}): this valuer takes an .npz with X and y."
        ) from error
    return price_arrays(valuer, X, y)


def price_test_rows(valuer: Valuer, data: Dataset) -> Valuation:
    """`data` is the valuer's own pool, read again with the new rows as its test rows."""
    data = dense(data)
    then, now = np.array(valuer.source["pool"]), np.array(fingerprint(data))
    if np.linalg.norm(now - then) > 1e-3 * np.linalg.norm(then):
        raise InputError(
            "The rows that the valuer learnt from have changed, so new rows cannot be encoded as "
            "they were: restore them, or value them again."
        )
    assert data.test is not None
    y = data.test.y if data.classes is None else data.classes[data.test.y]
    result = _priced(valuer, data.test.X, y)
    result.ids = result.ids if data.test_ids is None else data.test_ids
    result.notes += [note for note in data.notes if "left out" in note]
    return result


def price_arrays(valuer: Valuer, X: Any, y: Any) -> Valuation:
    if valuer.source.get("encoded"):
        raise InputError(
            "This valuer learnt from a table or a wide sparse matrix, and new rows must be encoded "
            "as that was: give it to dataworth.price as pool=(X, y)."
        )
    if np.ndim(y) != 1:
        raise InputError("A row's price depends on its label: give X and y, with one label a row.")
    # Only the features are checked here. New rows may well be all of one class.
    X = X.toarray() if issparse(X) else X
    checked = assemble((X, np.zeros(len(y))), task="regression").pool.X
    return _priced(valuer, checked, np.array(list(y)))


def _priced(valuer: Valuer, X: Array, y: Array) -> Valuation:
    start = time.perf_counter()
    values, stderr = valuer.predict(valuer.numbered(X, y))
    return Valuation(
        ids=np.arange(len(y)),
        labels=y,
        values=values,
        stderr=stderr,
        method="valuer",
        status="predicted",
        error=np.inf,
        precision=0.0,
        fits=0,
        seconds=time.perf_counter() - start,
        convergence=[],
        notes=[f"The valuer has a held-out R² of {valuer.r2:.2f}."],
        facts={"held_out_r2": valuer.r2},
    )
