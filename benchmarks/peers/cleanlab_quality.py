"""cleanlab's label quality from cross-validated logistic regression, for many sets at once."""

import json
import sys

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

arrays, scores = np.load(sys.argv[1]), []
for X, y in zip(arrays["X"], arrays["y"], strict=True):
    chances = cross_val_predict(LogisticRegression(max_iter=1000), X, y, method="predict_proba")
    scores.append(get_label_quality_scores(y, chances).tolist())
print(json.dumps(scores))
