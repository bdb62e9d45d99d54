"""Batched metrics against torchmetrics, and the rules for subsets that lack classes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from torchmetrics import functional as tm

import dataworth
from dataworth.training import metrics

CLASS_METRICS = ["accuracy", "balanced_accuracy", "f1", "auroc", "log_loss", "brier"]


def reference(name, p, y):
    """From (m, classes) probabilities."""
    classes, said, truth = p.shape[1], p.argmax(1), torch.eye(p.shape[1])[y].double()
    each = {"task": "multiclass", "num_classes": classes}
    if name == "log_loss":
        return -tm.kl_divergence(truth, p)
    if name == "brier":
        return -tm.mean_squared_error(p, truth) * (classes if classes > 2 else 1)
    if name == "auroc":
        return tm.auroc(p, y, **each)
    if name == "f1":
        return tm.f1_score(
            said, y, **(each | {"average": "macro"} if classes > 2 else {"task": "binary"})
        )
    return tm.accuracy(said, y, **each, average="micro" if name == "accuracy" else "macro")


@pytest.mark.parametrize("name", CLASS_METRICS)
@given(st.integers(0, 10**6), st.sampled_from([2, 3, 5]))
def test_class_metrics_match_torchmetrics(name, seed, classes):
    rng = np.random.default_rng(seed)
    y = torch.tensor(np.append(np.arange(classes), rng.integers(classes, size=25)))
    outputs = torch.tensor(rng.normal(size=(2, classes if classes > 2 else 1, len(y))))
    if classes == 2 or name != "auroc":
        outputs[1] = outputs[1].round()  # ties
    logits = outputs if classes > 2 else torch.cat([0 * outputs, outputs], 1)
    truth = [reference(name, model.T.softmax(1).contiguous(), y) for model in logits]
    positive = 1 if classes == 2 else None
    ours = getattr(metrics, name)(outputs.float(), metrics.Targets(y, classes, positive))
    np.testing.assert_allclose(ours, truth, atol=1e-5)


@given(st.integers(0, 10**6))
def test_regression_metrics_match_torchmetrics(seed):
    y, *said = torch.tensor(np.random.default_rng(seed).normal(5, 3, size=(3, 20)))
    outputs, targets = torch.stack(said)[:, None], metrics.Targets(y, 0)
    np.testing.assert_allclose(metrics.r2(outputs, targets), [tm.r2_score(s, y) for s in said])
    errors = [-tm.mean_squared_error(s, y) for s in said]
    np.testing.assert_allclose(metrics.mse(outputs, targets), errors)


def lopsided(blobs, classes):
    """The validation set's majority, class 1, is not the pool's."""
    X, y, (Xv, yv) = blobs(classes=classes)
    return X, y, (Xv, np.where(np.arange(60) < 30, 1, yv))


@pytest.mark.parametrize("learner", ["logreg", "knn", "mlp", "forest"])
@pytest.mark.parametrize("classes", [2, 4])
def test_empty_and_one_class_subsets_predict_a_constant(blobs, learner, classes):
    X, y, (Xv, yv) = lopsided(blobs, classes)
    game = dataworth.game(X, y, valid=(Xv, yv), learner=learner)
    shares = np.bincount(yv) / len(yv)
    assert game([[], [0], [0, classes, 0], [1]]).tolist() == shares[[1, 0, 0, 1]].tolist()


def test_the_empty_set_predicts_the_validation_mean(blobs):
    X, y, (Xv, yv) = blobs(classes=0)
    assert dataworth.game(X, y, valid=(Xv, yv))([[]])[0] == pytest.approx(0, abs=1e-12)
    errors = dataworth.game(X, y, valid=(Xv, yv), metric="mse")([[], [3]])
    assert errors == pytest.approx([-yv.var(), -np.mean((yv - y[3]) ** 2)], rel=1e-5)


def test_a_subset_that_lacks_classes_trains_on_those_it_has(blobs):
    X, y, (Xv, yv) = lopsided(blobs, 4)
    for rows in (np.flatnonzero(y != 1), np.flatnonzero(y >= 2)):
        truth = LogisticRegression(tol=1e-9).fit(X[rows], y[rows]).score(Xv, yv)
        assert dataworth.game(X, y, valid=(Xv, yv))([rows])[0] == truth


@pytest.mark.parametrize("classes", [2, 4])
def test_probability_metrics_stay_finite_without_classes(blobs, classes):
    X, y, (Xv, yv) = lopsided(blobs, classes)
    games = {name: dataworth.game(X, y, valid=(Xv, yv), metric=name) for name in CLASS_METRICS}
    assert all(np.isfinite(game([[], [0], [0, 1]])).all() for game in games.values())
    assert games["auroc"]([[], [0]]).tolist() == [0.5, 0.5]
    shares = np.bincount(yv) / len(yv)
    truth = [shares @ np.log(shares), np.log(np.where(yv == 0, 2, 1) / (1 + classes)).mean()]
    np.testing.assert_allclose(games["log_loss"]([[], [0]]), truth, rtol=1e-6)


@pytest.mark.parametrize(
    "names", [[-1, 1], [3, 5, 8], ["ant", "bee", "cat"], [False, True], [0.5, 2.5]]
)
def test_labels_need_not_count_from_zero(blobs, names):
    X, y, (Xv, yv) = blobs(8, classes=len(names))
    names = np.array(names)
    named = dataworth.value(X, names[y], valid=(Xv, names[yv]), method="shapley")
    plain = dataworth.value(X, y, valid=(Xv, yv), method="shapley")
    np.testing.assert_array_equal(named.values, plain.values)
    assert named.to_frame()["label"].tolist() == names[y].tolist()
