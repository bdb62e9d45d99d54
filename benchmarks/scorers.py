"""banzhaf, beta, loo and oob with logistic regression, against a scikit-learn loop and pyDVL.

1,000 rows, 1,000 validation rows, one thread. Our time is a whole call of `dataworth.value`. The
loop fits a sample of the very subsets that we fit, so it is lent our estimators. It gets dense or
sparse rows, whichever is faster.
"""

import numpy as np
from scipy.sparse import csr_matrix

import dataworth
from benchmarks.distributional import loop_utility
from benchmarks.timing import header, peer, row, threads, timed
from dataworth.games.wrappers import Wrapper

FITS = {"banzhaf": 10_000, "beta": 30_000, "loo": None, "oob": 3000}
SAMPLE = 60


class Recorded(Wrapper):
    def __init__(self, inner):
        super().__init__(inner)
        self.seen = []

    def evaluate(self, subsets):
        self.seen += [rows for rows in subsets if len(rows)]
        return self.inner(subsets)


def loop_rate(method, X, y, Xv, yv):
    rng = np.random.default_rng(0)
    if method == "oob":
        bags = rng.integers(len(y), size=(SAMPLE, len(y)))
        outs = (np.setdiff1d(np.arange(len(y)), bag) for bag in bags)
        jobs = [(X[out], y[out], bag) for out, bag in zip(outs, bags, strict=True)]
    else:
        game = Recorded(dataworth.game(X, y, valid=(Xv, yv), metric="accuracy"))
        dataworth.value(game, method=method, fits=5000, precision=0)
        count = SAMPLE * (5 if method == "beta" else 1)
        jobs = [(Xv, yv, game.seen[i]) for i in rng.integers(len(game.seen), size=count)]
    forms = (X, csr_matrix(X))
    return len(jobs) / min(
        timed(lambda F=F: [loop_utility(F, y, *j) for j in jobs])[0] for F in forms
    )


def main(names=("a9a", "mnist35")):
    header("data", "method", "our fits/s", "loop", "pyDVL", "ratio to the faster")
    for name in names:
        data = dataworth.dataset(name, n_valid=1000)
        X, Xv = (rows.X.reshape(len(rows), -1).astype(float) for rows in (data.pool, data.valid))
        y, yv = data.pool.y, data.valid.y
        for method, fits in FITS.items():
            with threads(1):
                loop = loop_rate(method, X, y, Xv, yv)
                options = {"valid": (Xv, yv), "method": method, "fits": fits, "precision": 0}
                seconds, result = timed(dataworth.value, X, y, metric="accuracy", **options)
            arrays = {"X": X, "y": y, "Xv": Xv, "yv": yv}
            theirs = peer("pydvl_scorers.py", arrays, method=method, seconds=2, bags=SAMPLE)
            rates = result.fits / seconds, loop, theirs["fits"] / theirs["seconds"]
            row(
                name,
                method,
                *(f"{rate:,.0f}" for rate in rates),
                f"{rates[0] / max(rates[1:]):.0f}x",
            )
