"""apricot's facility location on each pool, whole and class by class."""

import json
import os
import sys

# apricot compiles afresh for every fit. Its time is not measured here, and no choice changes.
os.environ["NUMBA_DISABLE_JIT"] = "1"

import numpy as np
from apricot import FacilityLocationSelection

arrays, sizes = np.load(sys.argv[1]), json.loads(sys.argv[2])["sizes"]


def ranking(X, k):
    chosen = FacilityLocationSelection(min(k, len(X)), metric="euclidean")
    return chosen.fit(X).ranking


results = {}
for name, ks in sizes.items():
    X, y = arrays[f"X_{name}"].astype(float), arrays[f"y_{name}"]
    whole = ranking(X, max(ks))
    classes = [np.flatnonzero(y == label) for label in np.unique(y)]
    ranked = [rows[ranking(X[rows], max(ks) * len(rows) // len(y) + 2)] for rows in classes]
    # Each class's rows come due in proportion to its size, and every class gets a first one.
    due = np.concatenate([np.arange(len(r)) / len(c) for r, c in zip(ranked, classes, strict=True)])
    by_class = np.concatenate(ranked)[np.argsort(due, kind="stable")]
    results[name] = [whole.tolist(), by_class.tolist()]
print(json.dumps(results))
