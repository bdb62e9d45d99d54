"""One of pyDVL's scorers, timed: KNN-Shapley, Data-OOB, or a count of fits for a semivalue."""

import json
import sys
import time

import numpy as np
from pydvl import valuation as v
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

arrays, options = np.load(sys.argv[1]), json.loads(sys.argv[2])
X, y, Xv, yv = (arrays[name] for name in ("X", "y", "Xv", "yv"))
name, fits, valid = options["method"], 0, v.Dataset(Xv, yv)


def accuracy(model, X, y):
    global fits
    fits += 1
    return np.mean(model.predict(X) == y)


model = LogisticRegression(solver="liblinear")
utility = v.ModelUtility(model, v.SupervisedScorer(accuracy, valid, default=0.5))
done = v.MaxTime(options.get("seconds", 1))
start = time.perf_counter()
if name == "knn_shapley":
    method = v.KNNShapleyValuation(KNeighborsClassifier(5), valid, progress=False)
elif name == "oob":
    fits = options["bags"]
    method = v.DataOOBValuation(BaggingClassifier(model, fits, random_state=0).fit(X, y))
elif name == "banzhaf":
    method = v.MSRBanzhafValuation(utility, done, seed=0)
elif name == "beta":
    method = v.BetaShapleyValuation(utility, v.PermutationSampler(seed=0), done, 16, 1)
else:
    method = v.LOOValuation(utility)
method.fit(v.Dataset(X, y))
seconds, values = time.perf_counter() - start, np.zeros(len(y))
values[method.result.indices] = method.result.values
print(json.dumps({"seconds": seconds, "fits": fits, "values": values.tolist()}))
