"""What a job's fits cost one at a time, in a plain scikit-learn or torch loop.

The loop is lent our estimators and searches: it fits the subsets that we asked for. All of them
would take hours, so one is timed for each band of sizes and stands for the others in it.
"""

from collections import defaultdict

import numpy as np
import sklearn
import torch
from scipy.sparse import csr_matrix
from sklearn import ensemble, linear_model, neighbors
from torch import nn

from benchmarks.networks import cnn
from benchmarks.timing import cpu_timed
from dataworth.data.matrices import flat, is_sparse
from dataworth.games.piecewise import PiecewiseWrapper
from dataworth.training.convex.trainer import ConvexTrainer

ENSEMBLES = {"forest": "RandomForest", "adaboost": "AdaBoost", "boosting": "GradientBoosting"}


class Tally:
    """Counts fits by band of size and of scored rows, and keeps a middling subset of each band."""

    def __init__(self, looks_ahead=False):
        self.counts, self.examples, self.looks_ahead = defaultdict(int), {}, looks_ahead

    def wrap(self, game, identity):
        return Tallied(game, self)

    def add(self, game, subsets, places):
        pool, scored = game.trainer.pool, game.scored
        linear = isinstance(game.trainer, ConvexTrainer)  # which may stand in for a slow learner
        bands = np.log2(subsets.sizes[places] + 1).astype(int)
        if game.classes:  # neither side fits a subset of one class
            bands *= np.count_nonzero(subsets.counts(pool.y, game.classes)[places], axis=1) > 1
        # Of a tree of trials, the loop would fit only the two on each level that it comes to.
        tree = self.looks_ahead and not subsets.shared
        needed = 2 * np.log2(len(subsets) / 2 + 1) / len(subsets) if tree else 1
        for band in np.unique(bands[bands > 0]):
            own, key = places[bands == band], (linear, band, len(scored).bit_length())
            self.counts[key] += needed * len(own)
            if len(own) > self.examples.get(key, [0])[0]:
                middle = own[np.argsort(subsets.sizes[own])[len(own) // 2]]
                rows = subsets.rows[subsets.starts[middle] : subsets.starts[middle + 1]]
                self.examples[key] = len(own), pool, scored, rows.copy()

    def seconds(self, learner):
        return sum(
            self.counts[key] * fit_seconds("auto" if key[0] else learner, pool[rows], scored)
            for key, (_, pool, scored, rows) in self.examples.items()
        )


class Tallied(PiecewiseWrapper):
    def __init__(self, inner, tally):
        super().__init__(inner)
        self.tally = tally

    def stream(self, subsets, pieces):
        self.tally.add(self.inner, subsets, np.concatenate(pieces))
        return self.inner.stream(subsets, pieces)


def fit_seconds(learner, rows, scored):
    """Of a fit and a prediction, with input checks off, and on sparse rows if that is faster."""
    regression = rows.y.dtype.kind == "f"
    if not regression and len(np.unique(rows.y)) < 2:
        return 0.0
    if learner in ("mlp", "cnn"):
        return quickest(lambda: _network(learner, rows, scored))
    forms = [[flat(own.X) for own in (rows, scored)]]
    if not is_sparse(rows.X) and (share := np.count_nonzero(rows.X) / rows.X.size) < 0.25:
        forms = [list(map(csr_matrix, forms[0])), *(forms if share > 0.03 else [])]
    models = _estimators(learner, regression, max(rows.y.max(), scored.y.max()) > 1, len(rows))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return min(
            quickest(lambda model=model, X=X, Z=Z: model.fit(X, rows.y).predict(Z))
            for model in models
            for X, Z in forms
        )


def quickest(work):
    """The best of a few runs, so that loading code does not count. A slow fit runs once."""
    times = [cpu_timed(work)[0]]
    while len(times) < 2 + 3 * (times[-1] < 0.01) and times[0] < 0.5:
        times.append(cpu_timed(work)[0])
    return min(times)


def _estimators(learner, regression, several, size):
    """On two classes the loop gets the faster of two solvers, at their default tolerances."""
    end = "Regressor" if regression else "Classifier"
    if learner in ENSEMBLES:
        return [getattr(ensemble, ENSEMBLES[learner] + end)(random_state=0)]
    if learner == "knn":
        return [getattr(neighbors, "KNeighbors" + end)(min(5, size))]
    if regression:
        return [linear_model.Ridge()]
    solvers = ["lbfgs"] if several else ["lbfgs", "liblinear"]
    return [linear_model.LogisticRegression(solver=solver, max_iter=1000) for solver in solvers]


def _network(learner, rows, scored):
    """Two classes, with the learner's own default epochs and minibatches."""
    X, y, Z = (torch.tensor(a, dtype=torch.float32) for a in (rows.X, rows.y, scored.X))
    model, epochs, batch = cnn, 3, 256
    if learner == "mlp":
        layers = nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, 1)
        model, epochs, batch = lambda: nn.Sequential(*layers), 50, 64
    model = model()
    optimiser = torch.optim.AdamW(model.parameters())
    for _ in range(epochs):
        for some in torch.randperm(len(y)).split(batch):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(X[some])[:, 0], y[some]).backward()
            optimiser.step()
    with torch.no_grad():
        return torch.cat([model(part) for part in Z.split(256)])
