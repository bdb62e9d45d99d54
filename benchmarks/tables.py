"""Users' tables through the command line: time, memory, page size and agreement between seeds.

The files are read from DATAWORTH_DATA: IBM's Telco-Customer-Churn.csv in `tables/`, and UCI's
diabetic_data.csv.gz (Clore, Cios, DeShazo and Strack) in `uci/`.
"""

import tempfile
from pathlib import Path

from scipy.stats import spearmanr

import dataworth
from benchmarks.timing import command, header, row
from dataworth.data.download import data_folder

CHURN = ("tables/Telco-Customer-Churn.csv", "Churn")
HOSPITAL = ("uci/diabetic_data.csv.gz", "readmitted")


def run(table, *settings):
    """One whole process. Prints its line, and gives its values."""
    path, target = data_folder() / table[0], table[1]
    with tempfile.TemporaryDirectory() as folder:
        data = ["data=table", f"data.path={path}", f"data.target={target}"]
        seconds, memory = command("value.py", folder, *data, *settings)
        result, page = dataworth.load(folder), Path(folder, "report.html").stat().st_size
    figures = f"{seconds:.0f} s", f"{memory:.1f} GB", f"{page / 1e6:.1f} MB"
    row(path.name, f"{len(result.ids):,}", " ".join(settings), result.method, *figures)
    return result.values


def seeds():
    first, second = (run(CHURN, f"seed={seed}") for seed in (0, 1))
    print(f"\nThe two seeds agree at Spearman {spearmanr(first, second).statistic:.3f}.")


def main():
    if missing := [name for name, _ in (CHURN, HOSPITAL) if not (data_folder() / name).is_file()]:
        return print(f"Skipped: put {' and '.join(missing)} in {data_folder()}.")
    header("File", "Rows", "Settings", "Method", "Time", "Peak memory", "Page")
    for method in ("knn_shapley", "mislabel"):
        run(HOSPITAL, f"method={method}")
    seeds()
