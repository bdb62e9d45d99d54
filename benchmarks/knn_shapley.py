"""KNN-Shapley against pyDVL on one thread, and a million rows from the command line."""

import tempfile
from pathlib import Path

import numpy as np

import dataworth
from benchmarks.timing import command, header, peer, row, threads, timed


def blobs(n, features, dtype=np.float64):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n + 1000)
    X = rng.standard_normal((n + 1000, features), dtype) + y[:, None].astype(dtype) / 4
    return X[:n], y[:n], X[n:], y[n:]


def against_pydvl():
    header("10,000 by 1,000", "pyDVL seconds", "our seconds", "ratio", "largest difference")
    data = dataworth.dataset("a9a", n=10_000, n_valid=1000)
    # Implementations differ on tied distances, so a little noise breaks the ties.
    rng = np.random.default_rng(0)
    X, Xv = (own.X + 0.01 * rng.normal(size=own.X.shape) for own in (data.pool, data.valid))
    sets = {"a9a with noise": (X, data.pool.y, Xv, data.valid.y), "64 features": blobs(10_000, 64)}
    for name, (X, y, Xv, yv) in sets.items():
        theirs = peer(
            "pydvl_scorers.py", {"X": X, "y": y, "Xv": Xv, "yv": yv}, method="knn_shapley"
        )
        with threads(1):
            runs = [
                timed(dataworth.value, X, y, valid=(Xv, yv), method="knn_shapley", fidelity=False)
                for _ in range(3)
            ]
        seconds, gap = (
            np.median([s for s, _ in runs]),
            abs(runs[0][1].values - theirs["values"]).max(),
        )
        ratio = theirs["seconds"] / seconds
        row(name, f"{theirs['seconds']:.1f}", f"{seconds:.2f}", f"{ratio:.0f}x", f"{gap:.1g}")


def million():
    header("whole command", "seconds", "GB")
    with tempfile.TemporaryDirectory() as folder:
        names = ("X_train", "y_train", "X_valid", "y_valid")
        np.savez(
            file := Path(folder, "rows.npz"), **dict(zip(names, blobs(10**6, 64), strict=True))
        )
        settings = ["data=arrays", f"data.path={file}", "method=knn_shapley"]
        seconds, memory = command("value.py", Path(folder, "run"), *settings)
    row("1,000,000 by 1,000, 64 features in float64", f"{seconds:.0f}", f"{memory:.2f}")


def main():
    against_pydvl()
    print()
    million()
