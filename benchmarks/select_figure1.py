"""Figure 1a of the selection paper against the same protocol in scikit-learn, on one thread."""

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import dataworth
from benchmarks.timing import header, row, threads, timed
from dataworth.diagnostics.triples import paper_triples

SIZES, TRIPLES, POOLS = [50, 100, 200, 500, 1000, 2000], 200, 10


def with_scikit_learn(data, pools):
    """Appendices G.1 and G.2: sparse features scaled once, and each pool's fits cached."""
    scale = StandardScaler(with_mean=False).fit(csr_matrix(data.pool.X, dtype=float)).transform
    X, test = (scale(csr_matrix(rows.X, dtype=float)) for rows in (data.pool, data.test))
    rng, largest = np.random.default_rng(0), []
    for n in SIZES * pools:
        rows, known = rng.choice(len(data.pool), n, replace=False), {}
        own, y = X[rows], data.pool.y[rows]
        triples = [tuple(sorted(subset)) for subset in paper_triples(n, TRIPLES, 2, rng)]
        for subset in dict.fromkeys(triples):
            labels = y[list(subset)]
            predicted = labels[0]
            if labels.min() < labels.max():
                model = LogisticRegression(solver="liblinear", C=1.0, max_iter=1000)
                predicted = model.fit(own[list(subset)], labels).predict(test)
            known[subset] = np.mean(predicted == data.test.y)
        violations = np.reshape([known[subset] for subset in triples], (-1, 4)) @ [1, -1, -1, 1]
        largest.append(max(violations.max(), 0))
    return np.reshape(largest, (pools, -1)).mean(0)


def main(their_pools=1):
    """scikit-learn runs `their_pools` of the ten pools of each size, and its time is scaled up."""
    data = dataworth.dataset("a9a", n=32560, n_valid=1, n_test=16281)
    protocol = {"sizes": SIZES, "triples": TRIPLES, "pools": POOLS, "scaling": "unit_variance"}
    diagnose = dataworth.diagnose
    with threads(1):
        ours, result = timed(
            diagnose,
            data,
            metric="accuracy",
            defect="paper",
            scored="test",
            verdict=False,
            **protocol,
        )
        theirs, curve = timed(with_scikit_learn, data, their_pools)
    theirs *= POOLS / their_pools
    header("", "Seconds", *(f"n={n}" for n in SIZES))
    row("dataworth", f"{ours:.1f}", *(f"{x:.3f}" for x in result.curve["mean"]))
    row(
        f"scikit-learn, from {their_pools} of {POOLS} pools",
        f"{theirs:.0f}",
        *(f"{x:.3f}" for x in curve),
    )
    print(f"\n{theirs / ours:.1f}x, over {result.fits:,} fits.")
