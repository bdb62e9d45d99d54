import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score

import dataworth
from dataworth import InputError
from dataworth.valuation.on_data.mislabel import smooth, stack

NAMES = np.array(["inner", "middle", "outer"])


def rings(n, flips, seed=0):
    """Classes that no linear model separates. The first rows have wrong labels."""
    rng = np.random.default_rng(seed)
    truth, angle = rng.integers(3, size=n), rng.uniform(0, 2 * np.pi, n)
    radius = truth + 0.5 + rng.normal(size=n) / 10
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), np.ones(n)])
    return X, NAMES[(truth + (np.arange(n) < flips) * rng.integers(1, 3, n)) % 3], NAMES[truth]


def test_finds_wrong_labels_their_number_and_the_true_ones():
    X, y, truth = rings(300, 30)
    result = dataworth.value(X * 1e-9, y, method="mislabel")
    assert roc_auc_score(y != truth, -result.values) > 0.99
    assert 24 <= result.facts["review"] == result.extra["review"].sum() <= 36
    assert (result.extra["suggested_label"] == truth).mean() > 0.97
    assert "Review the" in result.finding()


def test_clean_labels_leave_little_to_review():
    assert dataworth.value(*rings(200, 0)[:2], method="mislabel").facts["review"] <= 2


def test_copies_of_a_wrong_label_do_not_vouch_for_each_other():
    X, y, _ = rings(200, 5)
    rows = np.append(np.arange(200), np.repeat(np.arange(5), 10))
    values = dataworth.value(X[rows], y[rows], method="mislabel").values
    assert roc_auc_score(rows < 5, -values) > 0.99


def test_repeated_observations_outvote_a_wrong_one_and_a_lone_class_is_no_crash():
    X, y = np.arange(120)[:, None] % 4, np.arange(120) % 2
    y[:3], y[3] = 1 - y[:3], 7
    values = dataworth.value(X, y, method="mislabel").values
    assert set(np.argsort(values)[:4]) == {0, 1, 2, 3}


def test_kernel_predictions_are_those_of_refitting_without_the_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)).astype(np.float32), np.arange(30) % 2
    found = list(smooth.kernel_ridges(X, y, rng))[2]
    model = KernelRidge(alpha=smooth.PENALTIES[0], kernel="rbf", gamma=0.3).fit(X[1:], y[1:] - 0.5)
    assert found[0, 1] == pytest.approx(0.5 + model.predict(X[:1])[0], abs=1e-4)


def test_many_rows_go_through_landmarks(monkeypatch):
    for name, value in (("EXACT", 100), ("LANDMARKS", 100), ("BLOCK", 128)):
        monkeypatch.setattr(smooth, name, value)
    X, y, truth = rings(400, 40)
    labels = NAMES.searchsorted(y)
    (said,) = smooth.kernel_ridges(X.astype(np.float32), labels, np.random.default_rng(0))
    assert (NAMES[said.argmax(1)] == truth).mean() > 0.95


def test_the_review_list_has_the_best_expected_f1():
    assert stack.rows_to_review(np.array([0.01, 0.9, 0.8, 0.02, 0.6])) == 3
    assert stack.rows_to_review(np.full(5, 0.01)) == 0


def test_refusals():
    with pytest.raises(InputError, match="same features"):
        dataworth.value(np.ones((20, 2)), np.arange(20) % 2, method="mislabel")
    with pytest.raises(InputError, match="takes 10 to"):
        dataworth.value(np.eye(4), np.arange(4) % 2, method="mislabel")
