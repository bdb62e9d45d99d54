"""Logistic fits per second against scikit-learn, on one thread, with subset sizes uniform."""

import numpy as np
import sklearn
from scipy.sparse import csr_matrix
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression

import dataworth
from benchmarks.timing import header, row, threads, timed

SHAPES = [
    ("a9a", 200, 500),
    ("a9a", 1000, 1000),
    ("a9a", 1000, 16281),
    ("mnist35", 200, 500),
    ("mnist35", 1000, 1902),
    ("digits", 1000, 400),
]
OURS, THEIRS = 4000, 100  # subsets; theirs are the first of ours


def uniform_masks(count, n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((count, n)).argsort(1) < rng.integers(1, n + 1, (count, 1))


def flat(rows):
    return rows.X.reshape(len(rows), -1).astype(np.float64), rows.y


def scikit_learn(X, y, Xv, yv, masks):
    """A bare loop, with input checks off."""
    solver, utilities = "liblinear" if y.max() == 1 else "lbfgs", []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for mask in masks:
            rows = np.flatnonzero(mask)
            if (y[rows] == y[rows[0]]).all():
                said = y[rows[0]]
            else:
                said = LogisticRegression(solver=solver).fit(X[rows], y[rows]).predict(Xv)
            utilities.append(np.mean(said == yv))
    return np.array(utilities)


def compare(name, n, m):
    data = dataworth.dataset(name, n=n, n_valid=m)
    (X, y), (Xv, yv), masks = flat(data.pool), flat(data.valid), uniform_masks(OURS, n)
    dataworth.game(data, metric="accuracy", device="cpu")(masks[:50])
    seconds, ours = timed(lambda: dataworth.game(data, metric="accuracy", device="cpu")(masks))
    # The baseline gets whichever of dense and sparse input is faster for it.
    forms = [(X, Xv), (csr_matrix(X), csr_matrix(Xv)), (X, csr_matrix(Xv))]
    X, Xv = min(forms, key=lambda form: timed(scikit_learn, form[0], y, form[1], yv, masks[:12])[0])
    slow, theirs = timed(scikit_learn, X, y, Xv, yv, masks[:THEIRS])
    ratio, gaps = OURS / seconds * slow / THEIRS, abs(ours[:THEIRS] - theirs)
    rates = (f"{THEIRS / slow:,.0f}", f"{OURS / seconds:,.0f}", f"{ratio:.0f}x")
    row(f"{name}, {n:,}, {m:,}", *rates, f"{gaps.mean():.5f}", f"{gaps.max():.4f}")
    return ratio


def main():
    header(
        "Data, pool, validation", "scikit-learn", "dataworth", "Ratio", "Mean gap", "Largest gap"
    )
    with threads(1):
        ratios = [compare(*shape) for shape in SHAPES]
    print(f"\nGeometric mean of the five two-class shapes: {gmean(ratios[:5]):.0f}x")
