"""Time to equal Shapley error against pyDVL's best truncation, on one thread."""

import numpy as np

import dataworth
from benchmarks.fits import flat
from benchmarks.timing import header, peer, row, threads, timed
from dataworth.data.dataset import assemble

GAMES = [("mnist35", 200, 500), ("a9a", 1000, 1000)]  # with a tenth of the labels flipped
TRUNCATIONS = (0, 0.02, 0.05, 0.1, 0.2)
SECONDS, SEEDS = 30, range(3)


def error(values, truth):
    """Relative L2 error of the centred values."""
    centred = truth - truth.mean()
    return np.linalg.norm(values - values.mean() - centred) / np.linalg.norm(centred)


def our_time(data, truth, goal):
    """The first budget that reaches `goal` on average. Set-up is in its time."""
    options = {"method": "shapley", "metric": "accuracy", "precision": 0, "device": "cpu"}
    for fits in (300 * 1.1 ** np.arange(60)).astype(int).tolist():
        runs = [timed(dataworth.value, data, fits=fits, seed=seed, **options) for seed in SEEDS]
        if (reached := np.mean([error(result.values, truth) for _, result in runs])) <= goal:
            return np.mean([seconds for seconds, _ in runs]), fits, reached
    raise RuntimeError("the goal was never reached")


def compare(name, n, m):
    named = dataworth.dataset(name, n=n, n_valid=m, flip=0.1)
    (X, y), (Xv, yv) = flat(named.pool), flat(named.valid)
    data = assemble((X, y), (Xv, yv))
    truth = dataworth.value(
        data, method="shapley", metric="accuracy", fits=300 * n + 10**5, precision=0, seed=99
    ).values
    arrays = {"X": X, "y": y, "Xv": Xv, "yv": yv}
    runs = {r: peer("pydvl_shapley.py", arrays, rtol=r, seconds=SECONDS) for r in TRUNCATIONS}
    errors = {rtol: error(np.array(run["values"]), truth) for rtol, run in runs.items()}
    best = min(errors, key=errors.get)
    with threads(1):
        seconds, fits, reached = our_time(data, truth, errors[best])
    theirs = runs[best]["seconds"]
    row(
        f"{name}, {n:,} rows",
        ", ".join(f"{value:.2f}" for value in errors.values()),
        f"{theirs:.1f} s",
        f"{seconds:.3f} s, {fits:,} fits, error {reached:.2f}",
        f"{theirs / seconds:.0f}x",
    )


def main():
    header("Game", f"pyDVL's error at rtol {TRUNCATIONS}", "pyDVL's best", "dataworth", "Ratio")
    for game in GAMES:
        compare(*game)
