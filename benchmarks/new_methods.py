"""classwise and least_core against pyDVL, and lava against OpenDataVal, at equal answers.

Times are CPU seconds on one thread, after a warm-up. Ours are whole calls of `dataworth.value`.
A tenth of the labels are flipped.
"""

import time

import numpy as np

import dataworth
from benchmarks.equal_error import error
from benchmarks.fits import flat
from benchmarks.timing import header, peer, row, threads

SETS = ("a9a", "mnist35")
SEEDS = range(2)
SOLVER = "CLARABEL"


def arrays_of(name, n, m):
    data = dataworth.dataset(name, n=n, n_valid=m, flip=0.1)
    (X, y), (Xv, yv) = flat(data.pool), flat(data.valid)
    return {"X": X, "y": y, "Xv": Xv, "yv": yv}


def ours(arrays, method, seeds=SEEDS, **options):
    """Mean seconds, and (seeds, n) values."""
    X, y, *valid = arrays.values()
    options |= {"valid": tuple(valid), "metric": "accuracy", "precision": 0, "device": "cpu"}
    options["fidelity"] = False  # the peers make no such check
    with threads(1):
        start = time.process_time()
        results = [dataworth.value(X, y, method=method, seed=s, **options) for s in seeds]
        return (time.process_time() - start) / len(seeds), np.array([r.values for r in results])


def pydvl(arrays, method, size, warm_up, seeds=SEEDS):
    options = {"size": size, "warm_up": warm_up, "seeds": len(seeds), "solver": SOLVER}
    runs = peer("pydvl_games.py", arrays, method=method, **options)
    return np.mean([run["seconds"] for run in runs]), np.array([run["values"] for run in runs])


def times(theirs, seconds):
    return f"{theirs:.2f}", f"{seconds:.3f}", f"{theirs / seconds:.1f}x"


def classwise(name):
    """The first budget at which our error is no more than pyDVL's."""
    arrays = arrays_of(name, 200, 500)
    truth = ours(arrays, "classwise", [99], fits=60_000)[1][0]
    theirs, values = pydvl(arrays, "classwise", 60, 2)
    goal = np.mean([error(own, truth) for own in values])
    # If pyDVL estimates what we do, its two seeds differ by its error times the root of 2.
    apart = error(truth + values[0] - values[1], truth) / 2**0.5
    for fits in (200 * 1.2 ** np.arange(30)).astype(int).tolist():
        seconds, values = ours(arrays, "classwise", range(4), fits=fits)
        if (reached := np.mean([error(own, truth) for own in values])) <= goal:
            errors = f"{goal:.2f} ({apart:.2f})", f"{reached:.2f} at {fits:,} fits"
            return row(name, *errors, *times(theirs, seconds))
    raise RuntimeError("pyDVL's error was never reached")


def exact_core(name, n=12):
    arrays = arrays_of(name, n, 500)
    theirs, (truth,) = pydvl(arrays, "least_core", None, 100, [0])
    ours(arrays, "least_core", [0])
    seconds, (values,) = ours(arrays, "least_core", [0])
    gap = f"{error(values, truth):.1g}"
    row(f"{name}, all subsets of {n}", "", "", gap, *times(theirs, seconds))


def sampled_core(name, n=100, subsets=5000):
    """One program on as many subsets, of the same sizes."""
    arrays = arrays_of(name, n, 500)
    theirs, reference = pydvl(arrays, "least_core", subsets, 4 * n)
    ours(arrays, "least_core", [0], fits=4 * n)
    seconds, values = ours(arrays, "least_core", fits=subsets + n + 2, replicates=1)
    across = np.mean([error(own, other) for own in values for other in reference])
    apart = (f"{gap:.2f}" for gap in (error(*reference), error(*values), across))
    row(f"{name}, {subsets:,} subsets of {n}", *apart, *times(theirs, seconds))


def lava(name):
    arrays = arrays_of(name, 5000, 1000)
    theirs = peer("opendataval_lava.py", arrays)
    seconds, (values,) = min((ours(arrays, "lava", [0]) for _ in range(2)), key=lambda run: run[0])
    gap = abs(values - theirs["values"]).max() / values.std()
    row(name, f"{gap:.1g}", *times(theirs["seconds"], seconds))


def main():
    tables = {
        (classwise,): ("classwise, 200 rows", "pyDVL's error (between its seeds)", "Our error"),
        (exact_core, sampled_core): ("least_core", "pyDVL's seeds differ", "Ours differ", "Across"),
        (lava,): ("lava, 5,000 by 1,000", "Largest difference, in standard deviations"),
    }
    for comparisons, titles in tables.items():
        header(*titles, "Peer's seconds", "Our seconds", "Ratio")
        for compare in comparisons:
            for name in SETS:
                compare(name)
        print()
