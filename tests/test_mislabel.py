import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dataworth
from dataworth import InputError
from dataworth.valuation.on_data.mislabel import copies, noise, smooth, stack, suspects

NAMES = np.array(["inner", "middle", "outer"])


def rings(n, flips, seed=0):
    """Classes that no linear model separates. The first rows have wrong labels."""
    rng = np.random.default_rng(seed)
    truth, angle = rng.integers(3, size=n), rng.uniform(0, 2 * np.pi, n)
    radius = truth + 0.5 + rng.normal(size=n) / 10
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), np.ones(n)])
    return X, NAMES[(truth + (np.arange(n) < flips) * rng.integers(1, 3, n)) % 3], NAMES[truth]


def clouds(n, classes, columns=4, gap=3.0):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=n)
    return rng.normal(size=(n, columns)) + gap * np.eye(columns)[truth], truth


def mislabel(X, y, **options):
    return dataworth.value(X, y, method="mislabel", curves=False, fidelity=False, **options)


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


@pytest.mark.parametrize("together", [1, 3])
def test_kernel_predictions_are_those_of_refitting_without_the_group(together):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)).astype(np.float32), np.arange(30) % 2
    group = np.arange(30) % (30 // together)
    found = list(smooth.kernel_ridges(X, np.eye(2, dtype=np.float32)[y], group, rng))[2]
    model = KernelRidge(alpha=smooth.PENALTIES[0], kernel="rbf", gamma=0.3)
    model.fit(X[group > 0], y[group > 0] - 0.5)
    np.testing.assert_allclose(found[group == 0, 1], 0.5 + model.predict(X[group == 0]), atol=1e-4)


def test_many_rows_go_through_landmarks(monkeypatch):
    for name, value in (("EXACT", 100), ("LANDMARKS", 100), ("BLOCK", 16), ("MOST_ROWS", 300)):
        monkeypatch.setattr(smooth, name, value)
    X, y, truth = rings(400, 40)
    Y, rng = (y[:, None] == NAMES).astype(np.float32), np.random.default_rng(0)
    (said,) = smooth.kernel_ridges(X.astype(np.float32), Y, np.arange(400), rng)
    assert (NAMES[said.argmax(1)] == truth).mean() > 0.95


def test_the_review_list_has_the_best_expected_f1():
    assert suspects.rows_to_review(np.array([0.01, 0.9, 0.8, 0.02, 0.6])) == 3
    assert suspects.rows_to_review(np.full(500, 0.01)) == 0


def test_the_noise_matrix_is_recovered_from_the_true_logits():
    rng = np.random.default_rng(0)
    logits = 5 * rng.normal(size=(3, 6000))
    matrix = np.array([[0.7, 0.3, 0], [0, 1, 0], [0.1, 0.2, 0.7]])
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(0)
    y = (rng.random((6000, 1)) > matrix.cumsum(1)[truth]).sum(1)
    sample = stack.Sample(logits[None].astype(np.float32), y, np.ones(6000), np.zeros(6000, bool))
    confusion = noise.Confusion.of(logits.T, y, sample.weights)
    model = noise.unanchored(sample, confusion, 1.0).best
    np.testing.assert_allclose(model.noise, matrix, atol=0.03)
    assert model.weights == pytest.approx([1], abs=0.15)


@pytest.mark.parametrize(
    "matrix",
    [[[0.7, 0.3], [0, 1]], [[0.75, 0.25, 0], [0.25, 0.75, 0], [0, 0, 1]]],
    ids=["one-sided", "paired"],
)
def test_noise_that_depends_on_the_class_is_found_counted_and_calibrated(matrix):
    X, truth = clouds(600, len(matrix))
    gaps = []
    for seed in (1, 2, 3):
        y = (np.random.default_rng(seed).random((600, 1)) > np.cumsum(matrix, 1)[truth]).sum(1)
        result, wrong = mislabel(X, y), y != truth
        facts, p_wrong = result.facts, result.extra["p_wrong"]
        assert f1_score(wrong, result.extra["review"]) > 0.85
        assert wrong.sum() / 3 < facts["wrong_low"] <= wrong.sum() <= facts["wrong_high"]
        assert facts["wrong_high"] < 2 * wrong.sum()
        assert facts["expected_wrong"] == pytest.approx(wrong.sum(), rel=0.2)
        assert (p_wrong[result.extra["suggested_label"] != y] > 0.5).all()
        gaps.append((p_wrong - wrong)[p_wrong > 0.5].mean())
    assert abs(np.mean(gaps)) < 0.08


def test_clean_rows_show_mistakes_that_follow_a_rule():
    X, truth = clouds(650, 2)
    y = np.where(X[:, 2] > 0.3, 0, truth)[:500]
    wrong, valid = y != truth[:500], (X[500:], truth[500:])
    anchored = mislabel(X[:500], y, valid=valid)
    assert anchored.facts["anchored"] and f1_score(wrong, anchored.extra["review"]) > 0.85
    assert anchored.facts["wrong_low"] <= wrong.sum() <= anchored.facts["wrong_high"]
    alone = mislabel(X[:500], y, valid=valid, trust_valid=False)
    assert not alone.facts["anchored"] and f1_score(wrong, alone.extra["review"]) < 0.6


def test_a_likelier_label_is_not_taken_for_a_wrong_one():
    """The classes overlap, and only a slice has wrong labels."""
    X, truth = clouds(1600, 2, gap=1.0)
    inside = X[:1200, 2] > 0.5
    y = np.where(inside, 0, truth[:1200])
    p_wrong = mislabel(X[:1200], y, valid=(X[1200:], truth[1200:])).extra["p_wrong"]
    wrong = y != truth[:1200]
    for band in (p_wrong < 0.5, p_wrong >= 0.5):
        assert p_wrong[band].mean() == pytest.approx(wrong[band].mean(), abs=0.12)
    unlikely = ((X[:, 1] > X[:, 0]) != truth)[:1200]  # by the best possible classifier
    assert (p_wrong[~inside] > 0.5).sum() < unlikely[~inside].sum() / 3
    assert (p_wrong[wrong] > 0.5).mean() > 0.5


def test_overlap_alone_lists_nothing():
    X, truth = clouds(1000, 2, gap=1.3)
    result = mislabel(X, truth)
    assert not result.extra["review"].any() and result.facts["wrong_low"] == 0
    assert "There may be none" in result.finding() and "mislabelled" not in result.finding()
    noisy = mislabel(X, truth ^ (np.arange(1000) % 6 == 0))
    assert noisy.facts["noise_shown"] and noisy.facts["review"] > 100


@pytest.mark.parametrize("split", ["time", "cv"])
def test_rows_of_one_period_or_fold_do_not_vouch_for_each_other(split):
    X, truth = clouds(480, 2)
    period = np.arange(480) // 80
    X[:, 3], y = period, np.where(period == 2, 1 - truth, truth)
    given = {"time": np.arange(480), "cv": PredefinedSplit(period)}
    assert roc_auc_score(y != truth, -mislabel(X, y, **{split: given[split]}).values) > 0.95
    assert f1_score(y != truth, mislabel(X, y).extra["review"]) < 0.5


def test_validation_rows_as_noisy_as_the_pool_are_no_anchor():
    X, truth = clouds(600, 2)
    y = truth ^ (np.arange(600) % 7 == 0)
    result = mislabel(X[:400], y[:400], valid=(X[400:], y[400:]))
    assert not result.facts["anchored"]
    assert f1_score((y != truth)[:400], result.extra["review"]) > 0.85


def test_balanced_clean_rows_do_not_make_a_large_class_look_wrong():
    X, y = clouds(1000, 2, gap=1.5)
    pool = np.flatnonzero((y == 0) | (np.arange(1000) % 6 == 0))
    pool = pool[pool >= 200]
    result = mislabel(X[pool], y[pool], valid=(X[:200], y[:200]), trust_valid=True)
    assert result.facts["expected_wrong"] < 0.06 * len(pool)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_nothing_is_listed_where_nothing_is_learnt(task):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 300, p=[0.8, 0.15, 0.05]) if task == "classification" else rng.random(300)
    result = mislabel(rng.normal(size=(300, 4)), y, task=task)
    assert not result.extra["review"].any() and (result.extra["suggested_label"] == y).all()
    assert "learnt nothing" in result.finding() and "Most suspect" not in str(result)


def test_rare_columns_that_fit_by_chance_are_not_taken_for_learning():
    rng = np.random.default_rng(0)
    assert not mislabel(1.0 * (rng.random((200, 2000)) < 0.01), rng.random(200) < 0.3).facts[
        "learnt"
    ]


def test_a_class_that_the_features_do_not_show_is_not_listed():
    X, y = clouds(500, 2)
    y[::14] = 2
    result = mislabel(X, y)
    assert not result.extra["review"][y == 2].any()
    assert "Nothing was learnt about the label 2" in " ".join(result.notes)


@pytest.mark.parametrize("jitter", [0.02, 0.15])
def test_near_copies_are_judged_as_one_row_for_each_subject(jitter):
    X, truth = clouds(150, 2, columns=10, gap=4)
    y, rows = truth ^ (np.arange(150) < 15), np.repeat(np.arange(150), 4)
    result = mislabel(X[rows] + jitter * np.random.default_rng(1).normal(size=(600, 10)), y[rows])
    assert f1_score(rows < 15, result.extra["review"]) > 0.85
    assert result.facts["wrong_low"] <= 60 <= result.facts["wrong_high"]


def test_an_entity_is_held_out_whole_with_the_copies_of_its_rows():
    X, y = clouds(60, 2, columns=10)
    X[59], entities = X[0] + 1e-3, np.arange(60) // 3
    grouping = copies.Grouping.of(X, y, 60, entities)
    group = grouping.group[grouping.point]
    linked = np.where(entities == 19, 0, entities)
    assert ((group[:, None] == group) == (linked[:, None] == linked)).all()
    fold = copies.folds_of(group, np.eye(2)[y], 5, np.random.default_rng(0))
    assert len(set(zip(group, fold, strict=True))) == 19 and len(set(fold)) == 5


def test_wrong_numbers_are_found_and_mended():
    rng = np.random.default_rng(0)
    X = rng.random((400, 4))
    truth = 20 + 10 * np.sin(3 * X[:, 0]) + 10 * X[:, 1] + rng.normal(size=400) / 2
    y = truth.copy()
    y[:8], y[8:12], y[12:20] = y[:8] / 10, y[8:12] * 1000, y[12:20] + 9
    result = mislabel(X, y)
    assert f1_score(y != truth, result.extra["review"]) > 0.95
    assert result.facts["wrong_low"] <= 20 <= result.facts["wrong_high"]
    np.testing.assert_allclose(result.extra["suggested_label"], truth, atol=2.5)


@pytest.mark.parametrize("count", [30, 60])
def test_a_shift_that_many_targets_share_is_found_and_undone(count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    truth = 50 + 3 * X.sum(1) + 3 * rng.normal(size=300)
    result = mislabel(X, truth + 30 * (np.arange(300) < count))
    assert np.flatnonzero(result.extra["review"]).tolist() == list(range(count))
    np.testing.assert_allclose(result.extra["suggested_label"], truth, atol=1.5)


@pytest.mark.parametrize("share_of_zeros", [0, 0.7])
def test_skewed_amounts_and_a_heap_of_zeros_are_not_wrong(share_of_zeros):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = np.exp(8 + X[:, 0] + rng.normal(size=400) / 3) * (rng.random(400) >= share_of_zeros)
    facts = mislabel(X, y, task="regression").facts
    assert facts["learnt"] and facts["review"] <= 2 and facts["wrong_low"] == 0


def parity(n=300):
    """Labels that the base models cannot learn, of which the first 30 are wrong."""
    X = np.random.default_rng(0).integers(10**6, size=(n, 4)).astype(float)
    truth = X[:, 0].astype(int) % 2
    return X, truth ^ (np.arange(n) < 30), truth


@pytest.mark.parametrize("form", ["array", "column", "csv", "npy"])
def test_given_probabilities_are_evidence(form, tmp_path):
    X, y, truth = parity()
    chances = 0.1 + 0.8 * np.eye(2)[truth[:250]]
    pd.DataFrame({"yes": chances[:, 1], "no": chances[:, 0]}).to_csv(tmp_path / "p.csv")
    np.save(tmp_path / "p.npy", chances)
    given = {"array": chances, "column": chances[:, 1]}.get(form, str(tmp_path / f"p.{form}"))
    labels = np.array(["no", "yes"])[y]
    valid = (X[250:], labels[250:]) if form == "array" else None  # these have no probabilities
    result = mislabel(X[:250], labels[:250], valid=valid, probabilities=given)
    assert set(np.flatnonzero(result.extra["review"])) == set(range(30))
    assert "your predictions" in result.finding()


def test_a_chosen_learner_is_evidence():
    X, y, _ = parity()
    learner = make_pipeline(FunctionTransformer(lambda X: X[:, :1] % 2), LogisticRegression())
    result = mislabel(X, y, learner=learner)
    assert set(np.flatnonzero(result.extra["review"])) == set(range(30))
    assert "Pipeline" in result.finding() and result.fits == 5


def test_a_result_without_a_range_still_prints():
    result = mislabel(*rings(100, 10)[:2])
    assert "the true number may be" in result.finding()
    result.facts = {"review": 7, "expected_wrong": 8.2}
    assert "About 8 look mislabelled. Review the 7 " in str(result)


def test_refusals():
    with pytest.raises(InputError, match="same features"):
        dataworth.value(np.ones((20, 2)), np.arange(20) % 2, method="mislabel")
    with pytest.raises(InputError, match="takes 10 to"):
        dataworth.value(np.eye(4), np.arange(4) % 2, method="mislabel")
    X, y = clouds(20, 2)
    for options, message in (
        ({"probabilities": np.full((19, 2), 0.5)}, r"give \(20, 2\)"),
        ({"probabilities": np.full((20, 2), 3.0)}, "add up to 1"),
        ({"probabilities": "absent.csv"}, "cannot be read"),
        ({"trust_valid": True}, "needs validation rows"),
        ({"trust_valid": "yes"}, "not allowed"),
    ):
        with pytest.raises(InputError, match=message):
            mislabel(X, y, **options)
