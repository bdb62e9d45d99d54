"""cleanlab's lists of label issues, from logistic regression and a forest, for many sets."""

import json
import sys

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

arrays, lists = np.load(sys.argv[1]), []
models = LogisticRegression(max_iter=1000), RandomForestClassifier(random_state=0)
for X, y in zip(arrays["X"], arrays["y"], strict=True):
    chances = (cross_val_predict(model, X, y, method="predict_proba") for model in models)
    lists.append([find_label_issues(y, own, n_jobs=1).tolist() for own in chances])
print(json.dumps(lists))
