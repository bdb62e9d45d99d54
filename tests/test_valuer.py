import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sample_tables import CLEAN
from scipy.stats import spearmanr
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

import dataworth
from dataworth import InputError, price
from dataworth.data.dataset import assemble
from dataworth.data.given import dataset_from_inputs
from dataworth.data.sparse import dense
from dataworth.valuation.pricing import regressors
from dataworth.valuation.pricing.valuer import Valuer

QUICK = {"method": "distributional", "horizon": 20, "rounds": 40}


def shop(n=80):
    rng = np.random.default_rng(0)
    age, plan = rng.normal(40, 9, n).round(1), rng.choice(["basic", "plus", "gold"], n)
    left = age + 8 * (plan == "basic") + rng.normal(size=n) * 5 > 43
    return pd.DataFrame(
        {
            "key": [f"00{i}" for i in range(n)],
            "age": age,
            "plan": plan,
            "left": np.where(left, "yes", "no"),
        }
    )


def test_the_stored_forest_predicts_as_scikit_learn_does():
    X = np.random.default_rng(0).normal(size=(90, 3)).astype(np.float32)
    y = np.sin(X[:60, 0]) / np.sin(X[:60, 0]).std()
    forest = regressors.REGRESSORS["forest"]
    theirs = ExtraTreesRegressor(
        regressors.TREES, min_samples_leaf=2, bootstrap=True, random_state=3
    )
    found = forest.predict(forest.fit(X[:60], y / y.std(), 3)[0], X[60:])
    assert found == pytest.approx(theirs.fit(X[:60], y).predict(X[60:]), abs=0.02)


def test_ridge_guesses_leave_the_row_out():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 1)), rng.normal(size=12)
    guesses = regressors.REGRESSORS["ridge"].fit(np.hstack([X, 0 * X]), y + 50 * X[:, 0], 0)[1]
    truth = Ridge(1e-6).fit(X[1:], (y + 50 * X[:, 0])[1:]).predict(X[:1])
    assert guesses[0] == pytest.approx(truth[0], abs=0.02)


@pytest.mark.parametrize("noise", [0.1, 1, 100])
def test_the_held_out_r2_is_what_new_rows_show(blobs, noise):
    X, y, valid = blobs(n=900, classes=3)
    truth = np.sin(X[:, 0] + y) + X[:, 1] / 2 + noise * np.random.default_rng(0).normal(size=900)
    data = assemble((X, y), valid)
    valuer = Valuer.fit(data, np.arange(300), 1e-6 * truth[:300], 0)
    found = r2_score(1e-6 * truth[300:], valuer.predict(data.pool[300:])[0])
    assert valuer.r2 == pytest.approx(found, abs=0.1)
    assert noise > 0.1 or found > 0.8


@pytest.mark.parametrize("classes", [0, 2])
def test_interpolation_agrees_with_valuing_every_row(blobs, classes):
    X, y, valid = blobs(n=300, valid=200, classes=classes)
    options = QUICK | {"valid": valid, "rounds": 200}
    whole, part = (dataworth.value(X, y, fraction=share, **options) for share in (1, 0.3))
    guessed = part.extra["interpolated"]
    assert (guessed.sum(), part.fits) == (210, 201 * 91)
    assert spearmanr(whole.values[guessed], part.values[guessed])[0] > (0.9 if classes else 0.6)


def test_a_saved_valuer_prices_as_the_live_one(blobs, tmp_path):
    X, y, (Xv, yv) = blobs()
    names = np.array(["cat", "dog"])
    result = dataworth.value(X, names[y], valid=(Xv, names[yv]), fraction=0.5, **QUICK)
    result.valuer.save(tmp_path / "valuer.npz")
    np.savez(tmp_path / "new.npz", X=X, y=names[y])
    guessed = result.extra["interpolated"]
    assert price(tmp_path, tmp_path / "new.npz").values[guessed] == pytest.approx(
        result.values[guessed]
    )
    assert price(result, X[:1], ["cat"]).values == price(tmp_path, X[:1], ["cat"]).values
    for X_new, y_new, message in [
        (X[:1], ["cow"], "Unknown label"),
        (X[:1, :2], ["cat"], "2 features"),
        (X[:1] * np.nan, ["cat"], "NaN"),
        (X, None, "depends on its label"),
    ]:
        with pytest.raises(InputError, match=message):
            price(result, X_new, y_new)


def test_a_file_with_objects_or_of_another_format_is_refused(tmp_path):
    for about in (np.array([{}], object), json.dumps({"format": 99})):
        np.savez(tmp_path / "valuer.npz", about=about)
        with pytest.raises(InputError, match="cannot be read as a valuer"):
            Valuer.load(tmp_path)


def test_new_rows_of_a_frame_are_encoded_as_the_pool_was(tmp_path):
    table = shop()
    result = dataworth.value(table, "left", id="key", fraction=0.5, **QUICK)
    result.valuer.save(tmp_path / "valuer.npz")
    rows = np.flatnonzero(result.extra["interpolated"])[:3]
    new = table.iloc[rows]
    assert price(result, new).values == pytest.approx(result.values[rows])
    again = price(tmp_path, new, pool=(table, "left"), id="key")
    assert again.values == pytest.approx(result.values[rows])
    assert again.ids.tolist() == new.key.tolist()
    apart = price(tmp_path, new.drop(columns="left"), new.left.str.upper())
    assert apart.values == pytest.approx(result.values[rows])
    with pytest.raises(InputError, match="Unknown label"):
        price(tmp_path, new.assign(left="maybe"))


def test_a_later_command_prices_a_file(cli, tmp_path, monkeypatch):
    table = shop()
    table.to_csv("shop.csv", index=False)
    settings = ["data=table", "data.path=shop.csv", "data.target=left", "data.id=key"]
    run = cli("value", *settings, "method=distributional", "method.fraction=0.5", "method.rounds=4")
    first = pd.read_csv(run / "values.csv").query("interpolated")[:2]
    (tmp_path / "shop.csv").unlink()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    table.iloc[first.index, ::-1].to_csv("new.csv", index=False)
    priced = dataworth.load(cli("value", f"price.valuer={run}", "price.path=new.csv"))
    assert priced.values == pytest.approx(first.value.to_numpy())
    assert priced.ids.tolist() == table.key[first.index].tolist()


def saved_and_loaded(data, folder):
    """A valuer of made-up values, after a trip through its file, and its prices for the pool."""
    data = dense(data)
    valuer = Valuer.fit(
        data, np.arange(len(data.pool)), data.pool.X.reshape(len(data.pool), -1).sum(1), 0
    )
    valuer.save(folder / "valuer.npz")
    with np.load(folder / "valuer.npz", allow_pickle=False) as stored:
        assert "allow_pickle" not in dict(stored)
    return Valuer.load(folder), valuer.predict(data.pool)[0]


@pytest.mark.parametrize("target", ["Résilié", "visits"])
def test_every_kind_of_column_survives_saving(tmp_path, target):
    frame = CLEAN.assign(v=[[i % 3, 1.5] for i in range(len(CLEAN))], member=CLEAN.visits > 2000)
    valuer, truth = saved_and_loaded(dataset_from_inputs(frame, target, None), tmp_path)
    assert price(valuer, frame[:5]).values == pytest.approx(truth[:5], rel=1e-4)
    frame[4:5].to_json(path := tmp_path / "new.json", orient="records", date_format="iso")
    assert price(valuer, path).values == pytest.approx(truth[4:5], rel=1e-4)


def test_texts_are_priced_alone(tmp_path):
    texts, y = CLEAN.comment.tolist(), CLEAN["Résilié"].tolist()
    valuer, truth = saved_and_loaded(dataset_from_inputs(texts, y, None), tmp_path)
    assert price(valuer, texts[:3], y[:3]).values == pytest.approx(truth[:3], rel=1e-4)


def test_images_are_priced_without_the_pools_folder(own_files, tmp_path):
    data = dataworth.dataset("images", path="photos")
    valuer, truth = saved_and_loaded(data, tmp_path)
    shutil.copytree("photos/b", "offer/b")
    shutil.rmtree("photos")
    priced = price(valuer, "offer")
    assert priced.ids.tolist() == data.ids[15:].tolist()
    assert priced.values == pytest.approx(truth[15:], rel=1e-4)


def test_reduced_sparse_rows_are_priced_from_a_matrix_or_a_libsvm_file(tmp_path, monkeypatch):
    monkeypatch.setattr("dataworth.data.sparse.WHOLE", 800)
    monkeypatch.setattr("dataworth.data.sparse.AXES", 8)
    X, y = scipy.sparse.random(40, 12_000, 0.001, "csr", random_state=0), np.arange(40) % 2
    valuer, truth = saved_and_loaded(dataset_from_inputs(X, y, None), tmp_path)
    assert price(valuer, X[:3], y[:3]).values == pytest.approx(truth[:3], rel=1e-4)
    dump_svmlight_file(X, y, path := str(tmp_path / "rows"))
    valuer, truth = saved_and_loaded(dataworth.dataset("table", path=path), tmp_path)
    dump_svmlight_file(X[:3], y[:3], path)
    assert price(valuer, path).values == pytest.approx(truth[:3], rel=1e-4)


def test_valuers_of_format_1_price_as_they_did(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "stored/valuers1", tmp_path / "old"))
    prices, pool, new = (
        json.loads(Path("prices.json").read_text()),
        pd.read_csv("shop.csv"),
        pd.read_csv("offer.csv"),
    )
    X, y = np.column_stack([new.age / 10, new.plan == "basic"]), (new.left == "yes").astype(int)
    with np.load("arrays.npz") as stored:
        np.savez("stray.npz", **stored)
    with (
        zipfile.ZipFile("stray.npz", "a") as archive,
        archive.open("allow_pickle.npy", "w") as file,
    ):
        np.save(file, False)  # as NumPy 2.0 wrote it
    for file in ("arrays.npz", "stray.npz"):
        assert price(file, X, y).values == pytest.approx(prices["arrays"])
    assert price("table.npz", "offer.csv").values == pytest.approx(prices["table"])
    again = price("frame.npz", new, pool=(pool, "left"), id="key")
    assert again.values == pytest.approx(prices["frame"])
    with pytest.raises(InputError, match="pool="):
        price("frame.npz", new)
    pool[10:].to_csv("shop.csv", index=False)
    with pytest.raises(InputError, match="have changed"):
        price("table.npz", "offer.csv")
