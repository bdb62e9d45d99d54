"""How near the scorers that scale come to Shapley's ranking, and which of them `auto` falls to.

A pool has a tenth of its labels flipped and 600 validation rows. Shapley's own values are sampled,
so no scorer can reach 1. The tables are those of `tables` and `mislabel`.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

import dataworth
from benchmarks.product.shapes import make
from benchmarks.tables import FILES
from benchmarks.timing import header, row
from dataworth.budget import Budget
from dataworth.data.corrupt import corrupt
from dataworth.data.given import dataset_from_inputs
from dataworth.data.named.download import data_folder
from dataworth.problem import Problem, TrainingConfig
from dataworth.valuation.auto import scalable_scorer

LEARNERS = {  # with the rows and the fits behind Shapley's values
    "linear": ("auto", 600, 40_000),
    "mlp": ({"name": "mlp", "hidden": 32, "epochs": 30}, 200, 8000),
    "forest": ({"name": "forest", "n_estimators": 20}, 200, 5000),
}
CASES = [
    *(
        (name, "linear")
        for name in ("Telco", "bank", "sms", "wind", "unscaled", "wide", "regression")
    ),
    *(("Telco", learner) for learner in ("mlp", "forest")),
]
SCORERS = ("knn_shapley", "influence", "oob")


def pool(name, n):
    if path := next((path for path in FILES if name in path), None):
        data = dataworth.dataset("table", path=str(data_folder() / path), target=FILES[path])
    else:
        data = dataset_from_inputs(*make(name, 2000, seed=1)[:2], None)
    order = np.random.default_rng(1).permutation(len(data.pool))
    data = replace(data.take(order[600 : 600 + n]), valid=data.pool[order[:600]])
    return corrupt(data, 0.1, 0, 0, 1)


def main():
    header("Pool, learner", *(f"`{name}`" for name in SCORERS), "`auto` falls to")
    for name, kind in CASES:
        learner, n, fits = LEARNERS[kind]
        data = pool(name, n)
        truth = dataworth.value(data, method="shapley", learner=learner, fits=fits).values
        found = dict.fromkeys(SCORERS, "")
        for method in SCORERS[:: 2 if kind == "forest" else 1]:
            values = dataworth.value(data, method=method, learner=learner, fits=200).values
            found[method] = f"{spearmanr(values, truth)[0]:.2f}"
        problem = Problem.of(data, TrainingConfig.of({"learner": learner}))
        chosen = scalable_scorer(problem, Budget())[0].name
        row(f"{name}, {kind}", *found.values(), f"`{chosen}`")
