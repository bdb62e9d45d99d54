"""Does the verdict tell pools where top-k beats random rows from pools where it does not?"""

from collections import defaultdict

import numpy as np

import dataworth
from benchmarks.select_pools import CLEAN, DIRTY, pool
from benchmarks.timing import header, row

NAMES = ("a9a", "2dplanes", "mnist35")
KINDS = {"clean": CLEAN, "noisy": {"flip": 0.25, "duplicate": 0.0}, "dirty": DIRTY}


def main():
    """The truth is a separate, longer run of top-k on all validation rows, scored on test rows."""
    leads, curvatures = defaultdict(list), []
    header("Pool", "k", "Verdict", "Threats", "Top-k less random, on test rows")
    for name in NAMES:
        for kind, corruption in KINDS.items():
            data = pool(name, corruption, seed=1, n=250)
            values = dataworth.value(data, method="shapley", fits=20_000, seed=7)
            for k in (15, 100):
                found = dataworth.diagnose(data, k=k, fits=20_000, pools=1, triples=5)
                own, random, _ = dataworth.select(data, k=k, selector="topk", values=values).check
                lead = own["test"] - random["test"]
                leads[found.verdict["topk"]].append(lead)
                curvatures.append(found.structure["curvature"])
                threats = ", ".join(found.threats)
                row(f"{name}, {kind}", k, found.verdict["topk"], threats, f"{lead:+.3f}")
    print()
    header("Verdict", "Pools", "Top-k beat random", "Mean lead", "Worst", "Best")
    for verdict in ("safe", "doubtful", "unsafe"):
        if len(own := np.array(leads[verdict])):
            figures = (f"{x:+.3f}" for x in (own.mean(), own.min(), own.max()))
            row(verdict, len(own), (own > 0).sum(), *figures)
    print(f"\nThe curvature was 1 in {np.sum(np.equal(curvatures, 1))} of {len(curvatures)} cases.")
