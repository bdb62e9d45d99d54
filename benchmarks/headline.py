"""The headline command as a whole process, with two seeds."""

import tempfile

import numpy as np
from scipy.stats import spearmanr

import dataworth
from benchmarks.timing import command, header, row


def main():
    header("Seed", "Seconds", "Peak GB", "Fits", "Ended on")
    values = []
    for seed in (0, 1):
        with tempfile.TemporaryDirectory() as folder:
            overrides = ("method=shapley", "data=mnist35", f"seed={seed}")
            seconds, memory = command("value.py", folder, *overrides)
            result = dataworth.load(folder)
        row(seed, f"{seconds:.1f}", f"{memory:.2f}", f"{result.fits:,}", result.status)
        values.append(np.asarray(result.values))
    print(f"\nSpearman between the seeds: {spearmanr(*values)[0]:.3f}")
