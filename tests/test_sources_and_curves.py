import json

import numpy as np
import pandas as pd
import pytest
from conftest import problem_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score

import dataworth
from dataworth.evaluation.curves import affordable_plan
from dataworth.evaluation.detection import detection
from dataworth.games import FunctionGame
from dataworth.jobs.checks import on_test_rows
from dataworth.valuation.intervals import Intervals

GAME_BASED = [
    "auto",
    "shapley",
    "permutation",
    "tmc",
    "loo",
    "banzhaf",
    "beta",
    "datamodel",
    "distributional",
]


@pytest.fixture
def sources(blobs):
    X, y, valid = blobs(n=120)
    groups = np.repeat([30, 10, 40, 20], 30)
    return X, np.where(groups == 40, 1 - y, y), valid, groups


@pytest.mark.parametrize("folds", [False, True])
@pytest.mark.parametrize("method", GAME_BASED)
def test_few_sources_are_valued_exactly_under_their_names(sources, method, folds):
    X, y, valid, groups = sources
    setup = {"valid": None if folds else valid, "metric": "brier"}
    result = dataworth.value(X, y, groups=groups, method=method, **setup)
    game, members = problem_of(X, y, groups=groups, **setup).game, np.arange(120).reshape(4, 30)
    by_hand = FunctionGame(lambda chosen: game([members[chosen].ravel()])[0], 4)
    assert result.ids.tolist() == [30, 10, 40, 20]
    assert result.status == "exact"
    assert folds or result.values.argmin() == 2  # with folds, the bad source judges the others
    if method in ("permutation", "loo"):
        truth = dataworth.value(by_hand, method=method.replace("permutation", "shapley")).values
        assert result.values == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize(("method", "over"), [("knn_shapley", 1), ("influence", 1), ("oob", 30)])
def test_row_scorers_pool_a_sources_rows(sources, method, over):
    X, y, valid, groups = sources
    rows, pooled = (
        dataworth.value(X, y, valid=valid, groups=g, method=method, fits=200)
        for g in (None, groups)
    )
    assert pooled.values == pytest.approx(rows.values.reshape(4, 30).sum(1) / over)


def test_curves_retrain_in_value_order_and_score_on_test_rows(blobs):
    X, y, (Xh, yh) = blobs(n=100, valid=400)
    y[:15] = 1 - y[:15]
    setup = {"valid": (Xh[:200], yh[:200]), "method": "influence"}
    result = dataworth.value(X, y, test=(Xh[200:], yh[200:]), **setup)
    found, order = result.evaluation["curves"], np.argsort(-result.values)

    def accuracy(rows):
        return (
            LogisticRegression(solver="liblinear").fit(X[rows], y[rows]).score(Xh[200:], yh[200:])
        )

    at = found["share"].index(0.2)
    assert found["removal"]["best first"][at] == pytest.approx(accuracy(order[20:]), abs=0.006)
    assert found["removal"]["worst first"][at] == pytest.approx(accuracy(order[:80]), abs=0.006)
    assert found["addition"]["best first"][at] == pytest.approx(accuracy(order[:20]), abs=0.006)
    assert result.metrics()["removal/best_first"] < 0
    assert (result.values == dataworth.value(X, y, **setup).values).all()  # test rows steer nothing


@pytest.mark.parametrize("method", ["knn_shapley", "loo", "shapley"])
def test_with_no_test_rows_the_curves_come_from_a_run_that_never_saw_theirs(
    blobs, monkeypatch, method
):
    X, y, _ = blobs(100)
    y[:15], judged = 1 - y[:15], []

    def spy(problem, *rest):
        judged.append(problem.data)
        return on_test_rows(problem, *rest)

    monkeypatch.setattr("dataworth.jobs.checks.on_test_rows", spy)
    result, plain = (
        dataworth.value(X, y, method=method, fits=6000, curves=c) for c in (True, False)
    )
    (data,) = judged
    assert not np.isin(data.test.X[:, 0], np.append(data.pool.X[:, 0], data.valid.X[:, 0])).any()
    assert result.evaluation["curves"]["rehearsal"] == {"rows": 60, "test": 20}
    assert "shorter run" in str(result) and (result.values == plain.values).all()


def test_curves_get_coarser_as_fits_get_dearer():
    game = FunctionGame(len, 100)  # 0.0002 s a fit
    assert [affordable_plan(game, work) for work in (1, 0.004, 0.001)] == [(10, 5), (3, 1), None]


@given(st.integers(0, 999))
def test_detection_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    bad = np.arange(40) < 9
    values = rng.normal(size=40) - bad
    found = detection(values, bad)
    assert found["f1"] == pytest.approx(f1_score(bad, values <= np.sort(values)[8]))
    assert found["f1_below_zero"] == pytest.approx(f1_score(bad, values < 0))
    assert detection(values.round(), bad)["auroc"] == pytest.approx(
        roc_auc_score(bad, -values.round())
    )
    assert detection(0 * values, bad)["f1"] == pytest.approx(9 / 40)  # ties favour no row


@pytest.mark.parametrize("method", ["shapley", "distributional"])
@pytest.mark.parametrize("calls", [0, 2000])
def test_an_interrupted_run_keeps_what_it_has(method, calls):
    left = iter(range(calls))

    def utility(rows):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return np.sqrt(rows.sum())

    result = dataworth.value(FunctionGame(utility, 20), method=method, precision=0)
    assert result.status == "partial"
    assert np.isfinite(result.values).all() == bool(calls) == bool(result.drawings())
    assert "interrupted" in result.finding() in str(result)


def test_chance_below_zero():
    intervals = Intervals.of(np.array([1, -1, -1, 0, np.nan]), np.array([2, 1, 0, 0, 0]), None)
    found = intervals.chance_below_zero()
    assert found == pytest.approx([norm.cdf(-0.5), norm.cdf(1), 1, 0, np.nan], nan_ok=True)


def test_the_command_reports_its_checks(cli, capsys):
    folder = cli("value", "data=digits", "data.n=200", "data.flip=0.1", "method=knn_shapley")
    table = pd.read_csv(folder / "values.csv")
    found = json.loads((folder / "summary.json").read_text())["evaluation"]
    assert found["flipped"]["auroc"] == pytest.approx(roc_auc_score(table.flipped, -table.value))
    assert ((table.p_negative > 0.975) == (table.high < 0)).all()
    assert set(found["curves"]) == {
        "share",
        "removal",
        "addition",
        "random_spread",
        "learner",
        "metric",
    }
    assert "find the flipped labels" in capsys.readouterr().out


def test_without_validation_rows_a_source_is_not_judged_on_its_own_labels(blobs):
    X, y, _ = blobs(400, 6)
    sources = np.arange(400) // 80
    X = np.column_stack([X, X * (sources == 2)[:, None]])  # the bad source can be told apart
    y = np.where(sources == 2, 1 - y, y)
    result = dataworth.value(X, y, groups=sources, method="shapley")
    assert result.values.argmin() == 2


def test_a_small_class_that_looks_harmful_as_a_whole_is_pointed_out():
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 5 == 0
    assert "have the label True" in str(dataworth.value(X, y, method="knn_shapley"))
    assert "label True" not in str(dataworth.value(X + 9 * y[:, None], y, method="knn_shapley"))
