"""Interpolation (Algorithm 2): learn value from features, class by class, and price any row.

Beside its features, the regressors see a guide: how well a linear model of the validation rows
agrees with a row's label. Value depends on that more than on anything, and a few valued rows could
not teach it in many dimensions.
"""

import itertools
import json
import warnings
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import Dataset, Encoder, Rows, Task
from dataworth.data.matrices import flat, width
from dataworth.data.readers.stored import from_plain, to_plain
from dataworth.errors import InputError, first_line, unknown
from dataworth.files import atomic_write
from dataworth.valuation.pricing.regressors import REGRESSORS, Arrays

FORMAT = 2  # the version of the saved file's layout. Format 1 had a `source` and no encoder
FILE = "valuer.npz"
FEWEST, MOST = 6, 5000  # valued rows of one class that a regressor learns from
GUIDE_ROWS = 20_000
FOLDS = 5


@dataclass(eq=False)
class Valuer:
    """Prices rows that were never in the data set. `r2` is measured on held-out valued rows."""

    classes: list[Any] | None
    guide: Floats  # (K, d + 1) slopes and level
    models: list[dict[str, Arrays]]  # each class's regressors by name, to be averaged
    errors: list[float]  # each class's held-out root mean squared error
    r2: float
    encoder: "Encoder | None" = None  # gives new rows the features that the pool's got
    # From a file of format 1: how to read the pool again, which its new rows are encoded beside.
    source: dict[str, Any] = field(default_factory=dict)
    meaning: dict[str, Any] = field(default_factory=dict)  # the learner and metric of its values

    @classmethod
    def fit(cls, data: Dataset, valued: Ints, values: Floats, seed: int) -> Self:
        rows, guide = data.pool[valued], _guide(data)
        features, rng = _features(rows, guide, bool(data.n_classes)), np.random.default_rng(seed)
        models, errors, misses, truths = [], [], [], []
        for label in range(data.n_classes or 1):
            own = np.flatnonzero((rows.y == label) | (not data.n_classes))
            # A class with no valued row is priced at the mean of all.
            used = rng.permutation(own if len(own) else len(rows))[:MOST]
            model, missed = _best(features[used], values[used], len(own) >= FEWEST, rng)
            models.append(model)
            errors.append(float(np.sqrt(np.square(missed).mean())))
            misses.append(missed[: len(own)])
            truths.append(values[used[: len(own)]])
        spread = np.concatenate(truths).var()
        r2 = 1 - np.square(np.concatenate(misses)).mean() / spread if spread else np.nan
        classes = None if data.classes is None else data.classes.tolist()
        return cls(classes, guide, models, errors, float(r2), data.encoder)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each row's value and its typical error. Classes are numbers, as in a `Dataset`."""
        features = _features(rows, self.guide, self.classes is not None)
        label = np.zeros(len(rows), int) if self.classes is None else rows.y
        values = np.empty(len(rows))
        for own in np.unique(label):
            chosen, models = features[label == own], self.models[own].items()
            guesses = [
                REGRESSORS[k].predict(m, chosen[:, REGRESSORS[k].columns]) for k, m in models
            ]
            values[label == own] = np.mean(guesses, axis=0)
        return values, np.array(self.errors)[label]

    def numbered(self, X: Array, y: Array) -> Rows:
        """New rows, checked against those that the valuer learnt from."""
        if width(X) != self.guide.shape[1] - 1:
            raise InputError(
                f"The new rows have {width(X)} features but the valuer learnt from "
                f"{self.guide.shape[1] - 1}: give the same columns."
            )
        if self.classes is None:
            if y.dtype.kind not in "biuf":
                raise InputError("The new rows' targets are text: the valuer needs numbers.")
            return Rows(X, y.astype(np.float64))
        numbers = {label: number for number, label in enumerate(self.classes)}
        for label in set(y.tolist()) - numbers.keys():
            raise unknown("label among the new rows:", label, self.classes)
        return Rows(X, np.array([numbers[label] for label in y.tolist()]))

    def save(self, path: str | Path) -> None:
        """An `.npz` of plain arrays and JSON. The file appears whole or not at all."""
        about = {
            key: getattr(self, key) for key in ("classes", "errors", "r2", "source", "meaning")
        }
        arrays: dict[str, Any] = {
            f"{label}.{kind}.{name}": array
            for label, own in enumerate(self.models)
            for kind, model in own.items()
            for name, array in model.items()
        }
        about["encoder"] = to_plain(self.encoder, arrays)
        with atomic_write(Path(path)) as unfinished, unfinished.open("wb") as file:
            text = np.bytes_(json.dumps({"format": FORMAT, **about}))
            np.savez_compressed(file, about=text, guide=self.guide, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From the file, or from the folder of the run that wrote it."""
        path = Path(path).expanduser()
        path = path / FILE if path.is_dir() else path
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            arrays.pop("allow_pickle", None)  # NumPy 2.0 stored that keyword as an array
            about = json.loads(arrays.pop("about").item())
            if (version := about.pop("format")) not in (1, FORMAT):
                raise ValueError(f"format {version}, where this version reads 1 and {FORMAT}")
            about["encoder"] = from_plain(about.get("encoder"), arrays)
            guide = arrays.pop("guide")
            models: list[dict[str, Arrays]] = [{} for _ in about["errors"]]
            for key, array in arrays.items():
                label, kind, name = key.split(".")
                models[int(label)].setdefault(kind, {})[name] = array
            return cls(guide=guide, models=models, **about)
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise InputError(
                f"{path} cannot be read as a valuer ({first_line(error)}): give the folder of a "
                "run of method=distributional."
            ) from error


def fingerprint(data: Dataset) -> list[float]:
    """A few random sums of the encoded pool. Format 1 kept them, to notice a changed pool."""
    X, rng = flat(data.pool.X), np.random.default_rng(0)
    return (
        rng.normal(size=len(X)) @ (X @ rng.normal(size=(X.shape[1], 8)).astype(X.dtype))
    ).tolist()


def _best(
    features: Array, values: Floats, enough: bool, rng: np.random.Generator
) -> tuple[dict[str, Arrays], Floats]:
    """The one or two regressors whose mean has the least cross-validated error, by name, and the
    held-out errors of choosing so."""
    names, seed = list(REGRESSORS) if enough else ["mean"], int(rng.integers(2**31))
    fits = {k: REGRESSORS[k].fit(features[:, REGRESSORS[k].columns], values, seed) for k in names}
    pairs = list(itertools.combinations_with_replacement(names, 2))
    misses = np.array([(fits[a][1] + fits[b][1]) / 2 for a, b in pairs]) - values
    # A row's own error must not take part in choosing the regressors that it is to judge.
    fold, squares = np.arange(len(values)) % FOLDS, np.square(misses)
    chosen = np.array([squares[:, fold != k].sum(1).argmin() for k in range(FOLDS)])
    best = {name: fits[name][0] for name in pairs[squares.sum(1).argmin()]}
    return best, misses[chosen[fold], np.arange(len(values))]


def _guide(data: Dataset) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    rows = data.valid or data.pool
    rows = rows[:: 1 + len(rows) // GUIDE_ROWS]
    X = flat(rows.X).astype(np.float64)
    centre, unit = X.mean(0), np.sqrt(X.var(0).sum() / 10) or 1.0
    guide = np.zeros((data.n_classes or 1, X.shape[1] + 1))
    if data.n_classes and (rows.y == rows.y[0]).all():
        return guide
    model = LogisticRegression(C=0.3, max_iter=200) if data.n_classes else Ridge()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((X - centre) / unit, rows.y)
    slopes = np.atleast_2d(model.coef_) / unit
    outputs = model.classes_[-len(slopes) :] if data.n_classes else [0]
    guide[outputs] = np.column_stack([slopes, model.intercept_ - slopes @ centre])
    return guide


def _features(rows: Rows, guide: Floats, classes: bool) -> Array:
    """(n, 1 + d): the guide's probability of the label, or its squared miss, then the features."""
    X = flat(rows.X)
    outputs = X @ guide[:, :-1].T + guide[:, -1]
    if classes:
        opinion = [softmax(outputs, axis=1)[np.arange(len(rows)), rows.y]]
    else:
        opinion = [np.square(rows.y - outputs[:, 0]), rows.y - outputs[:, 0]]
    return np.column_stack([*opinion, X]).astype(np.float32)
