"""The pipeline on large pools of 128 features at k=1,000, as a whole command."""

import re
import tempfile
from pathlib import Path

import numpy as np

import dataworth
from benchmarks.timing import command, header, row


def arrays(n):
    """Two classes of 20 clusters. A fifth of the pool is near copies, a twentieth mislabelled."""
    rng = np.random.default_rng(0)
    centres, made = 0.25 * rng.standard_normal((40, 128), np.float32), {}
    for role, size in (("train", n), ("valid", 2000), ("test", 5000)):
        cluster = rng.integers(40, size=size)
        made[f"X_{role}"] = rng.standard_normal((size, 128), np.float32) + centres[cluster]
        made[f"y_{role}"] = cluster % 2
    X, y, copied = made["X_train"], made["y_train"], rng.integers(n // 50, size=n // 5)
    y ^= rng.random(n) < 0.05
    X[-len(copied) :] = X[copied] + 0.02 * rng.standard_normal((len(copied), 128), np.float32)
    y[-len(copied) :] = y[copied]
    return made


def main(runs=((100_000, "check=true"), (1_000_000, "check=false"))):
    header("Rows", "Command", "Of which search", "Memory", "Copies found", "Test accuracy")
    for n, check in runs:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder, "pool.npz"), **arrays(n))
            settings = ("data=arrays", f"data.path={file}", "k=1000", "selector=pipeline")
            seconds, memory = command("select.py", Path(folder, "run"), *settings, check)
            result = dataworth.load(Path(folder, "run"))
        note = next(note for note in result.notes if "exact copies" in note)
        found = sum(map(int, re.findall(r"\d+", note.replace(",", ""))[:2]))  # exact and near
        scores = ", ".join(f"{line['subset']} {line['test']:.3f}" for line in result.check)
        times = (f"{x:.1f} s" for x in (seconds, result.seconds))
        row(f"{n:,}", *times, f"{memory:.1f} GB", f"{found:,} of {n // 5:,}", scores)
