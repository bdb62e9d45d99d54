"""Test predictions of cleanlab's CleanLearning around logistic regression."""

import json
import sys

import numpy as np
from cleanlab.classification import CleanLearning
from sklearn.linear_model import LogisticRegression

arrays = np.load(sys.argv[1])
model = CleanLearning(
    LogisticRegression(max_iter=2000), seed=0, find_label_issues_kwargs={"n_jobs": 1}
)
print(json.dumps(model.fit(arrays["X"], arrays["y"]).predict(arrays["X_test"]).tolist()))
