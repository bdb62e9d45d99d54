"""Users' tables through the command line, given only the path and the target.

The files are read from DATAWORTH_DATA. Credits: IBM (Telco); Moro et al. (bank); Quinlan (mpg);
Almeida and Hidalgo (sms); Becker and Kohavi (adult); Blackard (covertype); Ugulino et al. (HAR);
Clore, Cios, DeShazo and Strack (diabetes); Bator (sensorless); OpenML 727, 761, 1489, 722 and 847.
"""

import tempfile
from pathlib import Path

from scipy.stats import spearmanr

import dataworth
from benchmarks.timing import command, header, row
from dataworth.data.named.download import data_folder

CHURN, HOSPITAL = "tables/Telco-Customer-Churn.csv", "uci/diabetic_data.csv.gz"
OPENML = ("2dplanes", "cpu_act", "phoneme", "pol", "wind")
FILES = {  # with their targets
    CHURN: "Churn",
    "tables/bank-additional.csv": "y",
    "tables/mpg.csv": "mpg",
    "tables/sms_spam.csv": "type",
    "adult/adult.data.gz": -1,
    "adult/adult.test.gz": -1,
    "uci/covertype_sample.csv.gz": -1,
    "uci/dataset-har-PUC-Rio-ugulino.csv.gz": "class",
    HOSPITAL: "readmitted",
    "uci/sensorless_sample.txt.gz": -1,
    **{f"benchmarks/{name}.csv.gz": -1 for name in OPENML},
}


def run(script, file, *settings):
    """One whole process: its result, its time and memory as text, and its page's megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        data = ["data=table", f"data.path={data_folder() / file}", f"data.target={FILES[file]}"]
        seconds, memory = command(script, folder, *data, *settings)
        page = Path(folder, "report.html").stat().st_size / 1e6
        return dataworth.load(folder), f"{seconds:.0f} s, {memory:.1f} GB", f"{page:.1f} MB"


def at_defaults():
    header("File", "Rows", "`value.py`", "Page", "`select.py`", "Its test score", "Random rows'")
    for file in FILES:
        (values, *valued), (chosen, selected, _) = run("value.py", file), run("select.py", file)
        scores = (f"{line['test']:.3f}" for line in chosen.check[:2])
        name = Path(file).name.removesuffix(".gz")
        row(
            name,
            f"{len(values.ids):,}",
            f"`{values.method}`, {valued[0]}",
            valued[1],
            selected,
            *scores,
        )


def main():
    if missing := [file for file in FILES if not (data_folder() / file).is_file()]:
        return print(f"Skipped: put {', '.join(missing)} in {data_folder()}.")
    at_defaults()
    print("\nmethod=mislabel on diabetes:", *run("value.py", HOSPITAL, "method=mislabel")[1:])
    first, second = (run("value.py", CHURN, f"seed={seed}")[0].values for seed in (0, 1))
    print(f"On Telco, two seeds agree at Spearman {spearmanr(first, second).statistic:.3f}.")
