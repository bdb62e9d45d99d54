"""Estimators get a table's own columns where they take them. The truth is a plain fit."""

import pickle
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from conftest import problem_of
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import dataworth
from dataworth.data.holdout import hold_out
from dataworth.jobs.record import Record
from dataworth.problem.fingerprints import of_rows

pytestmark = pytest.mark.usefixtures("no_plots")


def shop(n=300, seed=0):
    rng = np.random.default_rng(seed)
    age, plan = rng.normal(40, 10, n).round(1), rng.choice(["basic", "plus", "pro"], n)
    y = ((age - 40) / 10 + (plan == "pro") + rng.normal(size=n) > 0.3).astype(int)
    frame = pd.DataFrame({"age": age, "plan": pd.Categorical(plan), "spend": rng.gamma(2, 50, n)})
    frame.loc[rng.random(n) < 0.1, "age"] = np.nan
    return frame, y


def remarks(y):
    return [f"{['all is well', 'i will leave'][k]} on day {i}" for i, k in enumerate(y)]


def pipeline(**encoder):
    steps = (SimpleImputer(), ["age", "spend"]), (OneHotEncoder(**encoder), ["plan"])
    return make_pipeline(make_column_transformer(*steps), LogisticRegression(solver="liblinear"))


def plain_utility(model, X, y, Xv, yv):
    return -log_loss(yv, clone(model).fit(X, y).predict_proba(Xv))


MODELS = {
    "pipeline": pipeline(),
    "histogram": HistGradientBoostingClassifier(max_iter=5),
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=5, verbosity=-1),
    "xgboost": xgboost.XGBClassifier(n_estimators=5, enable_categorical=True),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_dataframe_and_its_file_give_the_utilities_of_a_plain_fit(name, tmp_path):
    (X, y), (Xv, yv), rows = shop(), shop(100, 1), np.arange(40, 260)
    truth = plain_utility(MODELS[name], X.iloc[rows], y[rows], Xv, yv)
    setup = {"learner": MODELS[name], "metric": "log_loss"}
    assert dataworth.game(X, y, valid=(Xv, yv), **setup)([rows])[0] == pytest.approx(truth)
    for file, frame, labels in (("a.csv", X, y), ("b.csv", Xv, yv)):
        ids = [f"C{i}" for i in range(len(frame))]
        frame.assign(customer_id=ids, left=labels).to_csv(tmp_path / file, index=False)
    paths = {"path": str(tmp_path / "a.csv"), "valid_path": str(tmp_path / "b.csv")}
    data = dataworth.dataset("table", target="left", **paths)
    assert dataworth.game(data, **setup)([rows])[0] == pytest.approx(truth)


@pytest.mark.parametrize("library", [lightgbm, xgboost])
def test_a_named_booster_is_the_librarys_own_model(library, capfd):
    (X, y), (Xv, yv) = shop(), shop(100, 1)
    prefix, ours = {
        lightgbm: ("LGBM", {"verbosity": -1}),
        xgboost: ("XGB", {"enable_categorical": True}),
    }[library]
    options = {"n_estimators": 8, "max_bin": 5}  # the second is in neither YAML
    learner = {"name": library.__name__, **options}
    game = dataworth.game(X, y, valid=(Xv, yv), learner=learner, metric="log_loss")
    model = getattr(library, f"{prefix}Classifier")(**options, **ours)
    assert game([np.arange(300)])[0] == pytest.approx(plain_utility(model, X, y, Xv, yv))
    game = dataworth.game(X.iloc[:, :2], X.spend, valid=(Xv.iloc[:, :2], Xv.spend), learner=learner)
    model = getattr(library, f"{prefix}Regressor")(**options, **ours).fit(X.iloc[:, :2], X.spend)
    truth = r2_score(Xv.spend, model.predict(Xv.iloc[:, :2]))
    assert game([np.arange(300)])[0] == pytest.approx(truth, abs=1e-6)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_misspelt_option_and_a_missing_library_get_one_line(name, monkeypatch):
    with pytest.raises(dataworth.InputError, match="Did you mean 'learning_rate'"):
        dataworth.game(*shop(), learner={"name": name, "learning_rat": 0.1})
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(dataworth.InputError, match=f"pip install {name}$"):
        dataworth.game(*shop(), learner=name)


def test_a_library_option_without_its_plus_is_told_to_add_one(cli):
    with pytest.raises(SystemExit, match=r"\+learner\.max_bin="):
        cli("train", "learner=lightgbm", "learner.max_bin=9")


def test_a_vectorizer_gets_texts():
    y = np.arange(60) % 2
    texts, model = remarks(y), make_pipeline(TfidfVectorizer(), LogisticRegression())
    valid = texts[40:], y[40:]
    game = dataworth.game(texts[:40], y[:40], valid=valid, learner=model, metric="log_loss")
    truth = plain_utility(model, texts[:9], y[:9], *valid)
    assert game([np.arange(9)])[0] == pytest.approx(truth)


def test_a_booster_gets_text_and_dates_encoded_and_words_as_categories():
    X, y = shop()
    X = X.assign(plan=X.plan.astype(str), seen=pd.date_range("2024-01-01", periods=300))
    X["note [free]"] = remarks(y)
    problem = problem_of(X, y, learner={"name": "lightgbm", "n_estimators": 5})
    frame = problem.data.pool.frame
    assert frame.plan.dtype == "category" and frame.age.equals(X.age)
    assert problem.game([np.arange(300)])[0] > 0.95  # only the text gives the label away


def test_more_categories_than_a_booster_can_bin_are_encoded():
    X, y = shop(900)
    X["town"] = pd.Categorical([f"t{i % 300}" for i in range(900)])
    problem = problem_of(X, y, learner=MODELS["histogram"])
    assert list(problem.data.pool.frame.select_dtypes("category")) == ["plan"]
    assert problem.game([np.arange(900)])[0] > 0.6


def test_a_model_that_cannot_take_the_columns_gets_features(tmp_path):
    (X, y), (Xv, yv) = shop(1000), shop(100, 1)
    full, rare = X[["spend"]].assign(age=X.age.fillna(40)), Xv[["spend", "age"]].fillna(40)
    assert problem_of(full, y, learner=LogisticRegression()).data.pool.frame.equals(full)
    rare.loc[77, "age"] = np.nan  # one gap, and only among the validation rows
    full.assign(store_id=np.arange(1000) % 7, y=y).to_csv(tmp_path / "codes.csv", index=False)
    codes = dataworth.dataset("table", path=str(tmp_path / "codes.csv"), target="y")
    for inputs, valid in (((X, y), None), ((full, y), (rare, yv)), ((codes, None), None)):
        problem = problem_of(*inputs, valid=valid, learner=LogisticRegression())
        assert problem.data.pool.frame is None and "encoded and scaled" in problem.data.notes[-1]
    assert problem_of(full, y, learner=LogisticRegression(), raw=False).data.pool.frame is None


def test_a_pipeline_that_names_a_missing_column_is_refused_with_the_cause():
    X, y = shop()
    with pytest.raises(dataworth.InputError, match=r"picks columns.*ValueError"):
        dataworth.game(X, y, drop="plan", learner=pipeline())


def test_a_subset_may_lack_a_category():
    (X, y), (Xv, yv) = shop(), shop(100, 1)
    rows = np.flatnonzero(X.plan != "pro")
    truth = plain_utility(pipeline(handle_unknown="ignore"), X.iloc[rows], y[rows], Xv, yv)
    game = dataworth.game(X, y, valid=(Xv, yv), learner=pipeline(), metric="log_loss")
    assert game([rows])[0] == pytest.approx(truth)


def _halved_in_place(frame):
    frame["spend"] /= 2
    return frame[["spend"]]


def test_a_step_that_changes_its_frame_spoils_no_later_fit():
    model = make_pipeline(FunctionTransformer(_halved_in_place), LogisticRegression())
    (X, y), (Xv, yv) = shop(), shop(100, 1)
    game = dataworth.game(X, y, valid=(Xv, yv), learner=model, metric="log_loss")
    truth = plain_utility(model, X.copy(), y, Xv.copy(), yv)
    assert game([np.arange(300)] * 2) == pytest.approx([truth] * 2)


def test_columns_follow_their_rows_through_copies_splits_and_pickling(tmp_path):
    X, y = shop()
    X.assign(y=y).to_csv(path := tmp_path / "shop.csv", index=False)
    data = dataworth.dataset("table", path=str(path), target="y", duplicate=0.2, flip=0.1)
    problem = problem_of(data, None, learner=pipeline())
    original = np.where(data.copy_of < 0, np.arange(300), data.copy_of)
    split = hold_out(problem.data, 10, test=True)
    joined = split.data.valid.joined(split.data.pool)
    places = original[np.append(split.held["valid"], split.kept)]
    np.testing.assert_allclose(joined.frame.spend, X.spend[places])
    assert joined.frame.plan.dtype == X.plan.dtype
    game = problem.with_data(split.data).game
    assert pickle.loads(pickle.dumps(game))([np.arange(99)]) == game([np.arange(99)])


def test_worker_processes_get_the_columns_and_weights(monkeypatch):
    (X, y), valid = shop(), shop(100, 1)
    setup = {"valid": valid, "learner": pipeline(), "metric": "log_loss", "weights": X.spend}
    subsets = [np.arange(start, start + 99) for start in range(4)]
    here = dataworth.game(X, y, **setup)(subsets)
    monkeypatch.setattr("dataworth.training.estimators.WORTH_PROCESSES", 0)
    monkeypatch.setattr("dataworth.training.estimators.CHUNK", 1e-6)
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    assert dataworth.game(X, y, **setup)(subsets).tolist() == here.tolist()


def test_a_change_that_the_features_hide_changes_the_fingerprint():
    X, y = shop()
    one, other = (
        problem_of(frame, y, learner=pipeline()).data.pool
        for frame in (X, X.assign(spend=2 * X.spend))
    )
    assert of_rows(replace(one, frame=None)) == of_rows(replace(other, frame=None))
    assert of_rows(one) != of_rows(other)


def test_a_run_of_the_first_format_resumes_on_features(cli, own_files, monkeypatch):
    words = ["data=table", "data.path=churn.csv", "data.target=Churn", "method=loo", "curves=false"]
    words += ["learner._target_=sklearn.svm.SVC", "data.drop=[Contract,supplier]"]
    folder = cli("value", *words, "data.raw=false")
    record = Record.read(folder)
    record.overrides.remove("data.raw=false")
    del record.config["data"]["raw"]
    replace(record, finished=False).write(folder)
    with pytest.raises(SystemExit, match="training data changed"):
        cli("value", f"resume={folder}")
    before = dataworth.load(folder).values
    replace(record, finished=False, started_in=1).write(folder)
    cli("value", f"resume={folder}")
    assert dataworth.load(folder).values.tolist() == before.tolist()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("value", "method=oob budget.fits=50"),
        ("select", "k=30 budget.fits=12"),
        ("diagnose", "k=5 verdict=false defect.triples=2 defect.pools=1"),
        ("train", ""),
    ],
)
def test_every_command_gives_a_booster_the_columns(cli, capsys, command, words):
    X, y = shop(100)
    X.assign(y=y).to_csv("shop.csv", index=False)
    data = "data=table data.path=shop.csv data.target=y"
    learner = "learner=lightgbm learner.n_estimators=2 +learner.min_data_in_leaf=3"
    assert dataworth.load(cli(command, *f"{data} {learner} {words}".split())).finding()
    assert "gets these columns unscaled" in "".join(capsys.readouterr())
