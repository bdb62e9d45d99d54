"""One job by the peer that does it, timed after a small run that loads and compiles its code."""

import json
import sys
import time

import numpy as np
from scipy.sparse import csr_matrix

arrays, options = np.load(sys.argv[1]), json.loads(sys.argv[2])
X, y, Xv, yv = (arrays[name] for name in ("X", "y", "Xv", "yv"))


def knn_shapley(X, y):
    """Its time is the same for each validation row, so a few stand for all."""
    from pydvl import valuation as v
    from sklearn.neighbors import KNeighborsClassifier

    few = min(max(200_000 // len(y), 4), len(yv))
    valid = v.Dataset(Xv[:few], yv[:few])
    v.KNNShapleyValuation(KNeighborsClassifier(5), valid, progress=False).fit(v.Dataset(X, y))
    return len(yv) / few


def influence(X, y):
    """The exact Hessian of a linear model that scikit-learn has fitted."""
    import torch
    from pydvl.influence.torch import DirectInfluence
    from sklearn.linear_model import LogisticRegression, Ridge

    numbers = y.dtype.kind == "f"
    fitted = (Ridge() if numbers else LogisticRegression(max_iter=1000)).fit(X, y)
    w = np.atleast_2d(fitted.coef_)
    layer = torch.nn.Linear(*w.shape[::-1])
    layer.load_state_dict(
        {"weight": torch.tensor(w), "bias": torch.tensor(np.atleast_1d(fitted.intercept_))}
    )
    F = torch.nn.functional
    loss = F.mse_loss if numbers else F.binary_cross_entropy_with_logits
    loss = F.cross_entropy if len(w) > 1 else loss

    def tensors(X, y):
        return torch.tensor(X).float(), torch.tensor(y if len(w) > 1 else y[:, None].astype("f4"))

    rows = torch.utils.data.TensorDataset(*tensors(X, y))
    batches = torch.utils.data.DataLoader(rows, None, sampler=torch.arange(len(y)).split(4096))
    model = DirectInfluence(layer.eval(), loss, regularization=1 / len(y)).fit(batches)
    factor = model.influence_factors(*tensors(Xv, yv)).mean(0, keepdim=True)
    for batch in batches:
        model.influences_from_factors(factor, *batch)


def mislabel(X, y):
    """With the model nearest to ours in what it finds, or with the quickest that people use."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold

    X = csr_matrix(X) if np.count_nonzero(X) < 0.03 * X.size else X
    model = RandomForestClassifier() if options["model"] == "forest" else LogisticRegression()
    seen, unseen = next(KFold(5, shuffle=True, random_state=0).split(X))  # one fold stands for five
    classes, labels = np.unique(y[seen], return_inverse=True)
    chances = model.fit(X[seen], labels).predict_proba(X[unseen])
    get_label_quality_scores(classes.searchsorted(y[unseen]) % len(classes), chances)
    return 5


def facility(X, y):
    """Class by class, as ours. It compiles afresh for every fit, which its users wait for too."""
    from apricot import FacilityLocationSelection

    for label in np.unique(y):
        own = X[y == label].astype(float)
        share = max(1, options["k"] * len(own) // len(y))
        FacilityLocationSelection(min(share, len(own)), metric="euclidean").fit(own)


job = globals()[options["job"]]
job(X[:100], y[:100] if y.dtype.kind == "f" else np.arange(100) % 2)
start = time.process_time()
times = job(X, y) or 1
print(json.dumps({"seconds": times * (time.process_time() - start)}))
