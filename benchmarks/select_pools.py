"""The clean and dirty pools that the selection benchmarks share."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

import dataworth
from dataworth.data.corrupt import corrupt
from dataworth.data.dataset import assemble

DIRTY = {"flip": 0.1, "duplicate": 0.6}
CLEAN = {"flip": 0.0, "duplicate": 0.0}
NAMED = ("mnist35", "a9a", "digits")

NAMES = (*NAMED, "pol", "2dplanes", "diabetes")


def pool(name, corruption, seed, n=1000, n_valid=500):
    """The regression set has only 442 rows, so its pool is 250 and it validates on 90."""
    if name in NAMED:
        n_valid = min(n_valid, 400) if name == "digits" else n_valid
        return dataworth.dataset(name, n=n, n_valid=n_valid, seed=seed, **corruption)
    X, y = _table(name)
    n, n_valid = (250, 90) if name == "diabetes" else (n, n_valid)
    order = np.random.default_rng(seed).permutation(len(y))
    parts = np.split(order, [n, n + n_valid, n + n_valid + 5000])[:3]
    X = (X - X[parts[0]].mean(0)) / np.where(X[parts[0]].std(0) > 0, X[parts[0]].std(0), 1)
    data = assemble(*((X[rows], y[rows]) for rows in parts), name=name)
    return corrupt(data, archetypes=0.1, seed=seed, **corruption)


@cache
def _table(name):
    """OpenML sets are read from $DATAWORTH_DATA/benchmarks, as CSV files with the label last."""
    if name == "diabetes":
        return load_diabetes(return_X_y=True)
    cells = pd.read_csv(Path(os.environ["DATAWORTH_DATA"], "benchmarks", f"{name}.csv.gz")).values
    return cells[:, :-1].astype(float), cells[:, -1].astype(int)
