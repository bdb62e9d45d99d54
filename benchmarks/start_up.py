"""Whole processes that do next to nothing, and a small job. The median of five runs."""

import statistics
import subprocess
import sys
import tempfile

from benchmarks.timing import ROOT, header, row, timed

LINES = [
    "value.py --help",
    "value.py methd=loo",
    "value.py learner.C=-1",
    "select.py selector.passes=-1",
    "value.py data=table data.path=nowhere.csv",
    "value.py data.n=100",
    "select.py data.n=100",
]


def seconds(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *arguments]
        runs = [timed(subprocess.run, command, cwd=folder, capture_output=True) for _ in range(5)]
    return f"{statistics.median(took for took, _ in runs):.2f}"


def main():
    header("Process", "Seconds")
    row("`import dataworth`", seconds("-c", "import dataworth"))
    for line in LINES:
        script, *words = line.split()
        row(f"`{line}`", seconds(ROOT / script, *words))
