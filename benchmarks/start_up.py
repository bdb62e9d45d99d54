"""Whole processes that do next to nothing, and a small job. The median of three runs."""

import os
import statistics
import subprocess
import sys
import tempfile

import pandas as pd

from benchmarks.product.shapes import make
from benchmarks.timing import ROOT, header, row, timed

LINES = [
    "value.py --help",
    "value.py methd=loo",
    "value.py learner.C=-1",
    "select.py selector.passes=-1",
    "value.py data=table data.path=nowhere.csv",
    "value.py data.n=100",
    "value.py data=table data.path=rows.csv data.target=y",
    "select.py data.n=100",
]


# With compiled bytecode kept, as it is for users.
USUAL = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


def seconds(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        X, y, _ = make("plain", 100)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(f"{folder}/rows.csv", index=False)
        command = [sys.executable, *arguments]
        runs = [
            timed(subprocess.run, command, cwd=folder, capture_output=True, env=USUAL)
            for _ in range(3)
        ]
    return f"{statistics.median(took for took, _ in runs):.2f}"


def main():
    header("Process", "Seconds")
    row("`import dataworth`", seconds("-c", "import dataworth"))
    for line in LINES:
        script, *words = line.split()
        row(f"`{line}`", seconds(ROOT / script, *words))
