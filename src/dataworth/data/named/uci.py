"""The UCI sets of the distributional paper, as numbers."""

import io
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

import numpy as np

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.named.download import Remote, data_folder, fetch, find_sample
from dataworth.data.named.encoded import draw_encoded
from dataworth.data.splits import Source
from dataworth.errors import InputError, first_line
from dataworth.settings import Count

if TYPE_CHECKING:
    import pandas as pd

ADULT = {
    "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
}
DIABETES = Remote(
    "diabetic_data.csv",
    "uci",
    "0689e7ec031237dc63031b938805c48377748761a3b26acab621567afa24df97",
    archive="dataset_diabetes.zip",
)
PUCRIO = Remote(
    "dataset-har-PUC-Rio-ugulino.csv",
    "uci",
    "90cb6bde9e321a3e64126a5bfd20e48b816038a0e6cb1dfab9c821e20fd53c1b",
    archive="dataset-har-PUC-Rio-ugulino.zip",
)
SENSORLESS = Remote("Sensorless_drive_diagnosis.txt", "uci", None)
RARE = 0.002  # a category with a smaller share of the rows gets no column


Whole = tuple[Source, list[str]]  # with notes on it


def uci(name: str, n: Count, n_valid: Count, n_test: Count, seed: int, url: str = "") -> Dataset:
    readers = (_adult, _covertype, _diabetes130, _pucrio, _sensorless)
    source, notes = {read.__name__[1:]: read for read in readers}[name](url)
    return draw_encoded(source, _standardised, notes, name, n, n_valid, n_test, seed)


def _standardised(X: Array, pool: int) -> Array:
    """By the pool's rows, which come first. Columns of 0 and 1 stay as they are."""
    numeric, spread = ((X != 0) & (X != 1))[:pool].any(0), X[:pool].std(0, dtype=np.float64)
    return np.where(numeric, (X - X[:pool].mean(0)) / np.where(spread > 0, spread, 1), X)


def _adult(url: str) -> Whole:
    import pandas as pd

    train, test = (
        _table(fetch(Remote(name, "adult", sha), url), header=None, comment="|")
        for name, sha in ADULT.items()
    )
    both = pd.concat([train, test])
    rows = _rows(both.iloc[:, :-1], both.iloc[:, -1].str.rstrip("."))
    return Source(rows[: len(train)], rows[len(train) :]), []


def _covertype(url: str) -> Whole:
    """scikit-learn knows its address."""
    if sample := find_sample("uci/covertype_sample.csv.gz", unless="covertype"):
        table = _table(sample)
        rows = _rows(table.iloc[:, 1:-1], table.iloc[:, -1])
        return Source(rows, None), _sampled(rows, 581_012)
    from sklearn.datasets import fetch_covtype

    try:
        X, y = fetch_covtype(data_home=data_folder(), return_X_y=True, n_retries=1)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"Could not download Covertype ({first_line(error)}): run scikit-learn's "
            f"fetch_covtype elsewhere, and copy its covertype folder to {data_folder()}."
        ) from error
    return Source(Rows(X, y), None), []


def _diabetes130(url: str) -> Whole:
    """The label is whether the patient was ever readmitted."""
    codes = ["admission_type_id", "discharge_disposition_id", "admission_source_id"]
    diagnoses = ["diag_1", "diag_2", "diag_3"]
    table = _table(fetch(DIABETES, url), dtype=dict.fromkeys(codes + diagnoses, str))
    for name in diagnoses:  # an ICD-9 code's first digits name a family of diseases
        table[name] = table[name].str.partition(".")[0].str.zfill(3).str[:1]
    label = table["readmitted"].map(lambda when: "no" if when == "NO" else "readmitted")
    features = table.drop(columns=["encounter_id", "patient_nbr", "readmitted"])
    return Source(_rows(features, label), None), []


def _pucrio(url: str) -> Whole:
    import pandas as pd

    table = _table(fetch(PUCRIO, url), sep=";", decimal=",", dtype={"z4": str})
    table["z4"] = pd.to_numeric(table["z4"], errors="coerce")  # one cell holds a date
    table = table.dropna()
    return Source(_rows(table.iloc[:, :-1], table.iloc[:, -1]), None), []


def _sensorless(url: str) -> Whole:
    sample = find_sample("uci/sensorless_sample.txt.gz", unless=f"uci/{SENSORLESS.name}")
    table = _table(sample or fetch(SENSORLESS, url), sep=r"\s+", header=None)
    if table.shape[1] != 49 or table.isna().any(axis=None) or not (sample or len(table) == 58_509):
        raise InputError(
            f"{data_folder() / 'uci' / SENSORLESS.name} is damaged: delete it and run again."
        )
    rows = _rows(table.iloc[:, :-1], table.iloc[:, -1])
    return Source(rows, None), _sampled(rows, 58_509) if sample else []


def _table(content: bytes, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    try:
        return pd.read_csv(
            io.BytesIO(content), skipinitialspace=True, keep_default_na=False, **options
        )
    except ValueError as error:
        raise InputError(
            f"A file in {data_folder()} is not this data set ({first_line(error)}): delete it."
        ) from error


def _rows(features: "pd.DataFrame", label: "pd.Series") -> Rows:
    import pandas as pd

    encoded = pd.get_dummies(features)
    common = [c for c in encoded if encoded[c].dtype != bool or encoded[c].mean() >= RARE]
    return Rows(encoded[common].to_numpy(np.float32), np.array(label.tolist()))


def _sampled(rows: Rows, whole: int) -> list[str]:
    return [f"A sample was used: {len(rows):,} of the data set's {whole:,} rows."]
