import numpy as np
import pytest
from conftest import problem_of
from hypothesis import given
from hypothesis import strategies as st

import dataworth
from dataworth.budget import Budget, Ledger
from dataworth.data import duplicates
from dataworth.data.dataset import Rows, assemble
from dataworth.data.duplicates import find_copies, leaders
from dataworth.data.holdout import hold_out
from dataworth.selection.base import Search
from dataworth.selection.trust import trusted


def with_copies(n, features, noise, seed=0):
    """Rows, of which the last 60% are noisy copies of the first 4%, and each one's original."""
    rng = np.random.default_rng(seed)
    original = np.append(np.arange(2 * n // 5), rng.integers(n // 25, size=n - 2 * n // 5))
    X = rng.normal(size=(n, features))[original]
    return X + noise * rng.normal(size=X.shape), original


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e3, 1e8)])
@pytest.mark.parametrize(("features", "noise"), [(8, 0), (8, 0.02), (200, 0.1)])
def test_one_threshold_finds_near_copies_in_any_units(features, noise, scale, shift):
    X, original = with_copies(500, features, noise)
    assert (leaders(X * scale + shift) == original).all()


def test_a_large_pool_is_searched_cell_by_cell(monkeypatch):
    monkeypatch.setattr(duplicates, "EXACT", 100)
    X, original = with_copies(3000, 32, 0.02)
    assert (leaders(X.astype(np.float32)) == original).all()


@pytest.mark.parametrize("features", [2, 5, 50])
def test_tight_classes_are_not_taken_for_copies(features):
    X = (
        np.random.default_rng(0).normal(size=(600, features))
        + 1000 * (np.arange(600) % 15)[:, None]
    )
    assert len(np.unique(leaders(X))) > 0.95 * 600


def test_real_digits_are_not_copies_of_each_other():
    assert len(np.unique(leaders(dataworth.dataset("mnist35", n=500).pool.X))) == 500


def test_each_label_of_a_cluster_keeps_a_row():
    X = np.array([[0.0], [0], [0], [5], [9], [9]])
    copies = find_copies(Rows(X, np.array([0, 1, 0, 1, 1, 1])), numeric=False)
    assert copies.distinct.tolist() == [0, 1, 3, 4] and copies.count.tolist() == [2, 1, 2, 1, 2, 2]
    assert copies.conflict.tolist() == [True] * 3 + [False] * 3
    numbers = find_copies(Rows(X, np.array([1, 1.01, 8, 3, 5, 5])), numeric=True)
    assert numbers.distinct.tolist() == [0, 2, 3, 4]


@given(st.integers(25, 200), st.floats(0, 1), st.sampled_from([0, 0.001]), st.booleans())
def test_held_out_rows_have_no_copy_elsewhere(n, share, noise, numeric):
    X, original = with_copies(n, 12, noise, seed=n)
    y = X[:, 0] if numeric else np.where(original == 3, 9, original % 2)
    keep = round(share * n)
    split = hold_out(assemble((X, y)), keep, test=True)
    parts = [split.kept, *split.held.values()]
    assert sorted(np.concatenate(parts)) == list(range(n)) and len(split.kept) >= keep
    assert sum(len(set(original[part])) for part in parts) == len(set(original))
    assert numeric or set(y[split.kept]) == set(y)
    assert (X[split.kept] == split.data.pool.X).all() and (split.data.ids == split.kept).all()


def test_test_rows_come_from_the_validation_rows_if_there_are_any(blobs):
    X, y, valid = blobs(valid=100)
    split = hold_out(assemble((X, y), valid), 5, test=True)
    assert [len(rows) for rows in (split.kept, split.data.valid, split.data.test)] == [40, 80, 20]
    assert (valid[0][split.from_valid] == split.data.test.X).all() and split.data.test.y.sum() == 10


@pytest.mark.parametrize("flip", [0, 0.2, 0.6])
def test_wrong_labels_lose_trust_even_as_a_majority(flip):
    data = dataworth.dataset("digits", n=400, flip=flip)
    search = Search(problem_of(data, None), 1, np.random.default_rng(0), Ledger(Budget()))
    kept = trusted(search, np.arange(400))
    assert len(kept) > 0.85 * 400 * (1 - flip) and (
        not flip or data.flipped[kept].mean() < flip / 3
    )
