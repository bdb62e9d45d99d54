"""Distributional Shapley against a scikit-learn loop over Algorithm 1, in time to equal error.

Logistic regression, 1,000 rows, horizon 200, one thread. Our error is measured between seeds. The
loop would take hours, so its time is that of one round, measured, times the rounds that its
variance needs to reach our error.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

import dataworth
from benchmarks.timing import header, row, threads, timed

HORIZON, ROUNDS, SEEDS = 200, 200, 4


def loop_utility(X, y, Xv, yv, rows):
    if len(np.unique(y[rows])) < 2:
        return np.mean(yv == y[rows[0]])
    return np.mean(LogisticRegression(solver="liblinear").fit(X[rows], y[rows]).predict(Xv) == yv)


def loop_round_seconds(data, rng, fits=600):
    X, Xv = (rows.X.reshape(len(rows), -1).astype(float) for rows in (data.pool, data.valid))
    subsets = [rng.integers(len(X), size=size) for size in rng.integers(1, HORIZON + 1, fits)]
    seconds, _ = timed(lambda: [loop_utility(X, data.pool.y, Xv, data.valid.y, s) for s in subsets])
    return seconds / fits * (len(X) + 1)


def loop_round_variance(game, values, rng, rounds=400, rows=200):
    """Of one gain under a uniform size. Small sizes hold most of it, so they are drawn more."""
    law = 1 / np.arange(1, HORIZON + 1)
    law /= law.sum()
    sizes, moment = law.cumsum().searchsorted((np.arange(rounds) + 0.5) / rounds), 0
    for size in sizes:
        base, some = rng.integers(game.n, size=size), rng.permutation(game.n)[:rows]
        gains = game.extended(base, some) - game([base])
        moment += np.square(gains - values[some]).mean() / (HORIZON * law[size] * rounds)
    return moment


def ours(data, seed):
    options = {"horizon": HORIZON, "rounds": ROUNDS, "precision": 0, "seed": seed}
    return dataworth.value(
        dataworth.game(data, metric="accuracy"), method="distributional", **options
    ).values


def main():
    header("data", "our seconds", "RMS error", "loop's rounds", "loop's seconds", "ratio")
    for name in ("a9a", "mnist35"):
        data, rng = dataworth.dataset(name, n_valid=1000), np.random.default_rng(0)
        with threads(1):
            times, runs = zip(*(timed(ours, data, seed) for seed in range(SEEDS)), strict=True)
            each = loop_round_seconds(data, rng)
            variance = loop_round_variance(
                dataworth.game(data, metric="accuracy"), np.mean(runs, 0), rng
            )
        error, seconds = np.var(runs, 0, ddof=1).mean(), np.median(times)
        rounds = variance / error
        figures = f"{error**0.5:.2g}", round(rounds), round(rounds * each)
        row(name, f"{seconds:.1f}", *figures, f"{rounds * each / seconds:.0f}x")
