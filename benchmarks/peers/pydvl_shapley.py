"""pyDVL's permutation Shapley on the same game as ours, for a fixed time."""

import json
import sys
import time

import numpy as np
from pydvl import valuation
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

arrays, options = np.load(sys.argv[1]), json.loads(sys.argv[2])
X, y, Xv, yv = (arrays[name] for name in ("X", "y", "Xv", "yv"))


class Liblinear(ClassifierMixin, BaseEstimator):
    """A one-class subset predicts its class. pyDVL would give that fit its default score."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        if len(self.classes_) > 1:
            self.model_ = LogisticRegression(solver="liblinear").fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X) if len(self.classes_) > 1 else self.classes_.repeat(len(X))


majority = np.bincount(yv).max() / len(yv)
scorer = valuation.SupervisedScorer(
    lambda model, X, y: np.mean(model.predict(X) == y), valuation.Dataset(Xv, yv), default=majority
)
rtol = options["rtol"]
method = valuation.TMCShapleyValuation(
    valuation.ModelUtility(Liblinear(), scorer, catch_errors=False),
    truncation=valuation.RelativeTruncation(rtol=rtol) if rtol else valuation.NoTruncation(),
    is_done=valuation.MaxTime(options["seconds"]),
    seed=0,
)
start = time.perf_counter()
method.fit(valuation.Dataset(X, y))
seconds, values = time.perf_counter() - start, np.zeros(len(y))
values[method.result.indices] = method.result.values
print(json.dumps({"seconds": seconds, "values": values.tolist()}))
