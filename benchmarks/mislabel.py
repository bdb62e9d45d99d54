"""AUROC for flipped labels: 1,000 rows, 10% flipped, no validation rows, 5 seeds.

Five of the sets are OpenML's 727, 761, 1489, 722 and 847. They are read from benchmarks/NAME.csv.gz
in the data folder, with the label last, and downloaded by scikit-learn if they are not there.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import dataworth
from benchmarks.timing import header, peer, row, timed
from dataworth.data.corrupt import corrupt
from dataworth.data.dataset import assemble
from dataworth.data.named.download import data_folder

OPENML = {"2dplanes": 727, "cpu_act": 761, "phoneme": 1489, "pol": 722, "wind": 847}


def flipped(name, seed):
    if name not in OPENML:
        data = dataworth.dataset(name, seed=seed, flip=0.1)
        return data.pool.X.reshape(1000, -1), data.pool.y, data.flipped
    if (file := data_folder() / "benchmarks" / f"{name}.csv.gz").is_file():
        table = pd.read_csv(file)
    else:
        table = fetch_openml(data_id=OPENML[name], data_home=data_folder()).frame
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))[:1000]]
    pair = scale(table.iloc[:, :-1].to_numpy(float)), table.iloc[:, -1].to_numpy(str)
    data = corrupt(assemble(pair), 0.1, 0, 0, seed)
    return data.pool.X, data.pool.y, data.flipped


def forest_oob(X, y):
    forest = RandomForestClassifier(300, oob_score=True, random_state=0).fit(X, y)
    return forest.oob_decision_function_[np.arange(len(y)), y]


def main(seeds=5):
    header(
        "data", "mislabel", "cleanlab, logistic", "Data-OOB, forest", "KNN-Shapley", "our seconds"
    )
    table = []
    for name in ("mnist35", "a9a", *OPENML):
        X, y, wrong = zip(*(flipped(name, seed) for seed in range(seeds)), strict=True)
        pairs = list(zip(X, y, strict=True))
        times, ours = zip(
            *(timed(dataworth.value, *p, method="mislabel") for p in pairs), strict=True
        )
        scores = [
            [result.values for result in ours],
            peer("cleanlab_quality.py", {"X": np.array(X), "y": np.array(y)}),
            [forest_oob(*pair) for pair in pairs],
            [dataworth.value(*pair, method="knn_shapley").values for pair in pairs],
        ]
        table.append([np.mean(list(map(roc_auc_score, wrong, -np.array(own)))) for own in scores])
        row(name, *(f"{area:.3f}" for area in table[-1]), f"{np.median(times):.1f}")
    row("mean", *(f"{area:.4f}" for area in np.mean(table, 0)), "")
