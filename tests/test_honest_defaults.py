"""The default metric suits the classes, and a result claims only what was done and found."""

import html
import json
import re

import numpy as np
import pytest
from conftest import ROOT, logreg
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import dataworth
from dataworth import InputError
from dataworth.games import Cached, FunctionGame, Grouped

pytestmark = pytest.mark.usefixtures("no_plots")


def customers(n, share, seed=0, names=("stayed", "left")):
    """Overlapping classes, of which the second has `share` of the rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) < round(share * n)).astype(int)
    return rng.normal(size=(n, 4)) + 0.5 * y[:, None], np.array(names)[y]


@pytest.mark.parametrize(
    ("n", "share", "metric"),
    [(400, 0.5, "accuracy"), (400, 0.42, "accuracy"), (400, 0.26, "auroc"), (9, 0.34, "accuracy")],
)
def test_the_default_metric_is_auroc_where_classes_are_clearly_uneven(n, share, metric):
    (X, y), (Xv, yv) = customers(n, share), customers(200, share, 1)
    model, game = logreg(X, y), dataworth.game(X, y, valid=(Xv, yv), learner="logreg")
    truth = metrics.get_scorer({"auroc": "roc_auc"}.get(metric, metric))(model, Xv, yv)
    assert game([np.arange(n)])[0] == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize("method", ["shapley", "knn_shapley"])
def test_a_rare_class_is_not_called_harmful(method):
    (X, y), valid = customers(200, 0.15), customers(600, 0.15, 1)
    options = {"fits": 30_000} if method == "shapley" else {"balanced": True}
    negative = dataworth.value(X, y, valid=valid, method=method, **options).values < 0
    assert negative[y == "left"].mean() < negative[y == "stayed"].mean() + 0.15


@given(seed=st.integers(0, 99), positive=st.sampled_from([None, "left", "stayed"]))
def test_f1_and_average_precision_are_of_the_rarer_or_the_named_class(seed, positive):
    (X, y), (Xv, yv) = customers(60, 0.3, seed), customers(80, 0.3, seed + 1)
    model, about = logreg(X, y), positive or "left"
    chances = model.predict_proba(Xv)[:, list(model.classes_).index(about)]
    truth = {
        "f1": metrics.f1_score(yv, model.predict(Xv), pos_label=about, zero_division=0),
        "average_precision": metrics.average_precision_score(yv == about, chances),
    }
    for metric, expected in truth.items():
        keywords = {"learner": "logreg", "metric": metric, "positive": positive}
        game = dataworth.game(X, y, valid=(Xv, yv), **keywords)
        assert game([np.arange(60)])[0] == pytest.approx(expected, abs=2e-3)


def test_the_class_of_f1_is_named():
    X, y = customers(30, 0.3)
    assert "f1 of 'left'" in dataworth.value(X, y, metric="f1", method="loo").finding()
    with pytest.raises(InputError, match="positive"):
        dataworth.value(X, y, metric="f1", positive="gone")


def save_rows(flipped):
    (X, y), parts = customers(150, 0.5), {}
    X[:, 0] += 2 * (y == "left")
    wrong = np.flatnonzero(y == "left")[:flipped]
    parts["train"] = X, np.where(np.isin(np.arange(150), wrong), "stayed", y)
    for seed, part in enumerate(("valid", "test"), 1):
        X, y = customers(400, 0.5, seed)
        parts[part] = X + [2, 0, 0, 0] * (y == "left")[:, None], y
    np.savez(
        "rows.npz", **{f"{k}_{p}": x for p in parts for k, x in zip("Xy", parts[p], strict=True)}
    )
    return parts


@pytest.mark.parametrize(("method", "helps"), [("knn_shapley", True), ("random", False)])
def test_the_first_sentence_agrees_with_the_check_everywhere(cli, capsys, method, helps):
    parts = save_rows(flipped=30)
    words = ["data=arrays", "data.path=rows.npz", "learner=logreg", "metric=accuracy"]
    folder = cli("value", *words, f"method={method}", "curves=true")
    result = dataworth.load(folder)
    sentence = re.split(r"(?<=\.) ", result.finding())[0]
    assert ("is no better than removing random" not in sentence) == helps
    assert "logreg's test accuracy" in sentence
    assert json.loads((folder / "summary.json").read_text())["finding"].startswith(sentence)
    assert sentence in html.unescape((folder / "report.html").read_text())
    assert sentence in " ".join(capsys.readouterr().out.split())

    share, claimed = map(
        float, re.search(r"lowest (\d+)%.* is ([\d.]+) against", sentence).groups()
    )
    kept = np.argsort(result.values)[round(share * 1.5) :]
    X, y = parts["train"]
    assert logreg(X[kept], y[kept]).score(*parts["test"]) == pytest.approx(claimed, abs=0.004)


@pytest.mark.parametrize("method", ["knn_shapley", "random"])
def test_a_method_claims_no_model_or_metric_that_it_ignores(blobs, method):
    X, y, valid = blobs()
    result = dataworth.value(X, y, valid=valid, method=method, learner="mlp", metric="brier")
    assert "mlp" not in result.finding() and "brier" not in result.finding()
    assert "not checked" in result.finding()


@pytest.mark.parametrize("method", ["influence", "mislabel"])
def test_an_approximation_is_not_called_exact(blobs, method):
    X, y, valid = blobs()
    assert dataworth.value(X, y, valid=valid, method=method).status == "approximate"


@pytest.mark.parametrize("method", ["auto", "tmc", "permutation"])
def test_few_sources_get_exact_shapley_values_under_that_name(blobs, monkeypatch, method):
    monkeypatch.setattr("dataworth.budget.LITTLE_WORK", 1e-9)
    X, y, valid = blobs(60)
    keywords = {"valid": valid, "groups": np.repeat(list("abcd"), 15)}
    result = dataworth.value(X, y, method=method, **keywords)
    assert (result.method, result.status) == ("shapley", "exact")
    game = dataworth.game(X, y, **keywords)
    assert game.names.tolist() == list("abcd")
    assert result.values.sum() == pytest.approx(np.diff(game([[], range(4)]))[0])


def test_wrappers_keep_the_names_of_sources():
    grouped = Grouped(FunctionGame(len, 4), np.array(["x", "y", "x", "z"]))
    result = dataworth.value(Cached(grouped))
    assert dict(zip(result.ids, result.values, strict=True)) == pytest.approx(
        {"x": 2, "y": 1, "z": 1}
    )


@pytest.mark.parametrize("method", ["shapley", "banzhaf", "beta", "loo"])
@pytest.mark.parametrize("n", [7, 30])
def test_players_of_a_constant_game_are_worth_zero(method, n):
    result = dataworth.value(dataworth.game(lambda rows: 0.1 + 0.2, n), method=method, fits=3000)
    assert not result.values.any() and not (result.p_negative > 0.5).any()


def test_masks_of_zeros_and_ones_are_refused():
    game = dataworth.game(len, 4)
    with pytest.raises(InputError, match="bool"):
        game(np.array([[1, 0, 1, 1], [0, 0, 1, 0]]))
    assert game(np.array([[1, 0, 1, 1]], bool)).tolist() == [3]


def test_rows_that_all_look_alike_are_refused():
    with pytest.raises(InputError, match="same"):
        dataworth.value(np.ones((20, 3)), np.arange(20) % 2)


def test_format_1_values_gain_their_meaning():
    for folder in (ROOT / "tests" / "stored" / "format1").iterdir():
        summary = json.loads((folder / "summary.json").read_text())
        if summary["stored"]["result"] == "Valuation":
            meaning = dataworth.load(folder).meaning
            assert (meaning.learner, meaning.metric) == (summary["learner"], summary["metric"])
            return
    pytest.fail("No stored valuation.")
