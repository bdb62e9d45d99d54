import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import dataworth
from dataworth.data.dataset import assemble
from dataworth.data.splits import folds
from dataworth.valuation.on_data import knn_ranking, knn_shapley


def enumerated(X, y, Xv, yv, k, regression):
    """Shapley values from every subset, with ties broken in every way."""
    n, values = len(y), np.zeros(len(y))
    masks = np.array(list(itertools.product([False, True], repeat=n)))
    weight = np.array([1 / (n * math.comb(n - 1, s)) for s in range(n)] + [0])
    size = masks.sum(1, keepdims=True)
    coefficients = np.where(masks, weight[size - 1], -weight[size])
    for x, target in zip(Xv, yv, strict=True):
        distance = np.square(X - x).sum(1).round(9)
        runs = [itertools.permutations(np.flatnonzero(distance == d)) for d in np.unique(distance)]
        orders = [np.concatenate(order) for order in itertools.product(*runs)]
        for order in orders:
            nearest = masks[:, order] & (masks[:, order].cumsum(1) <= k)
            if regression:
                guess = yv.mean() + nearest @ (y[order] - yv.mean()) / k
                utility = -np.square(guess - target) / (yv.var() or 1)
            else:
                utility = nearest @ (y[order] == target).astype(float) / k
            values += utility @ coefficients / len(orders) / len(yv)
    return values


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("ties", [False, True])
@given(seed=st.integers(0, 9999), n=st.integers(2, 6), k=st.integers(1, 7))
def test_matches_enumeration(regression, ties, seed, n, k):
    rng = np.random.default_rng(seed)
    X = 0.1 * rng.integers(2, size=(n + 3, 2)) + 7 if ties else rng.normal(size=(n + 3, 2))
    y = (
        rng.normal(size=n + 3)
        if regression
        else np.array([10, 30, *rng.choice([10, 20, 30], n), 10])
    )
    assume(np.ptp(X[:n], axis=0).any())  # identical rows are refused
    task = "regression" if regression else "classification"
    result = dataworth.value(
        X[:n], y[:n], valid=(X[n:], y[n:]), method="knn_shapley", neighbors=k, task=task
    )
    assert result.status == "exact"
    assert result.values == pytest.approx(
        enumerated(X[:n], y[:n], X[n:], y[n:], k, regression), abs=1e-9
    )


@pytest.mark.parametrize("classes", [0, 2])
def test_without_validation_rows_it_is_the_mean_over_folds(blobs, classes):
    X, y, _ = blobs(n=11, classes=classes)
    fold, truth = folds(assemble((X, y))), np.zeros(11)
    for held in (fold == k for k in range(5)):
        truth[~held] += enumerated(X[~held], y[~held], X[held], y[held], 5, not classes) / 5
    assert dataworth.value(X, y, method="knn_shapley").values == pytest.approx(truth)


def test_chunks_sparse_products_and_row_order_change_nothing(blobs, monkeypatch):
    X, y, valid = blobs(n=200, classes=3)
    X, order = X.round(), np.random.default_rng(0).permutation(200)
    whole = dataworth.value(X, y, valid=valid, method="knn_shapley").values
    monkeypatch.setattr(knn_ranking, "SLAB", 1)
    monkeypatch.setattr(knn_ranking, "SPARSE", 1.1)
    again = dataworth.value(X[order], y[order], valid=valid, method="knn_shapley").values
    assert again == pytest.approx(whole[order], abs=1e-12)


def test_a_wild_row_does_not_blur_the_others(blobs):
    X, y, (Xv, yv) = blobs(n=6, valid=4)
    X[0] = 1e12
    found = dataworth.value(X, y, valid=(Xv, yv), method="knn_shapley", neighbors=2).values
    assert found == pytest.approx(enumerated(X, y, Xv, yv, 2, regression=False))


def test_a_sample_of_the_validation_rows_has_true_standard_errors(blobs, monkeypatch):
    X, y, valid = blobs(n=300, valid=3000)
    exact = dataworth.value(X, y, valid=valid, method="knn_shapley").values
    monkeypatch.setattr(knn_shapley, "MAX_KNN_WORK", 0)
    runs = [dataworth.value(X, y, valid=valid, method="knn_shapley", seed=s) for s in range(20)]
    result = runs[0]
    assert result.status != "exact"
    assert any("1,000 of the 3,000" in note for note in result.notes)
    assert np.mean([(run.values - exact) ** 2 for run in runs]) == pytest.approx(
        np.mean(result.stderr**2), rel=0.3
    )
