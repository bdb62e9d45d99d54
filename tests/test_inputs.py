"""What Python callers pass, and folders of images."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import dataworth
from dataworth import InputError
from dataworth.data.given import dataset_from_inputs
from dataworth.data.holdout import refitted
from dataworth.data.load import load
from dataworth.data.readers import embed
from dataworth.data.splits import folds


class Items(torch.utils.data.Dataset):
    def __init__(self, X, y):
        self.X, self.y = X, y

    def __len__(self):
        return len(self.y)

    def __getitem__(self, i):
        return torch.tensor(self.X[i]), int(self.y[i])


WRAPPERS = {
    "lists": lambda X, y: (X.tolist(), y.tolist()),
    "sparse": lambda X, y: (scipy.sparse.csc_matrix(X), y),
    "tensors": lambda X, y: (torch.tensor(X, requires_grad=True), torch.tensor(y)),
    "sparse tensors": lambda X, y: (torch.tensor(X).to_sparse(), y),
    "TensorDataset": lambda X, y: torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(y)),
    "Dataset": Items,
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_any_holder_of_numbers_gives_the_arrays_values(blobs, kind):
    X, y, valid = blobs(n=12)
    options = {"method": "loo", "metric": "log_loss"}
    pool = WRAPPERS[kind](X, y)
    pool = pool if isinstance(pool, tuple) else (pool,)
    result = dataworth.value(*pool, valid=WRAPPERS[kind](*valid), **options)
    np.testing.assert_allclose(result.values, dataworth.value(X, y, valid=valid, **options).values)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    columns = {
        "age": pd.array([None, *rng.integers(20, 70, 23)], "Int64"),
        "plan": pd.Categorical(rng.choice([10, 20, 30], 24)),
        "member": rng.random(24) < 0.5,
        "since": pd.date_range("2020-01-01", periods=24, freq="40D", tz="Europe/Paris"),
        "source": np.repeat(["web", "shop", "post"], 8),
        "left": ["yes", "no"] * 12,
    }
    return pd.DataFrame(columns, index=[f"{i:03d}" for i in range(24, 0, -1)])


def test_a_frame_keeps_its_index_and_lists_unlabelled_rows(frame):
    frame.loc["020", "left"] = None
    before = frame.copy()
    result = dataworth.value(frame.drop(columns="left"), frame["left"], method="loo")
    table = result.to_frame()
    assert table["id"].tolist() == frame.index.tolist()
    assert table["value"].isna().tolist() == frame["left"].isna().tolist()
    by_name = dataworth.value(frame, "left", method="loo")
    np.testing.assert_array_equal(by_name.values, result.values)
    pd.testing.assert_frame_equal(frame, before)


def test_a_frame_is_encoded_like_its_file(frame, tmp_path):
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    file = load("table", path=str(path), target="left", kinds={"plan": "category"})
    np.testing.assert_allclose(
        dataset_from_inputs(frame, "left", None).pool.X, file.pool.X, atol=1e-6
    )


def test_held_out_frames_are_matched_by_name(frame):
    data = dataset_from_inputs(
        frame, "left", None, valid=frame.iloc[:6, ::-1], test=(frame[6:], frame.left[6:])
    )
    np.testing.assert_array_equal(np.vstack([data.valid.X, data.test.X]), data.pool.X)


def test_groups_by_name_or_by_column(frame):
    named = dataworth.value(frame, "left", groups="source", method="shapley")
    apart = frame.drop(columns="source")
    listed = dataworth.value(apart, "left", groups=frame["source"], method="shapley")
    assert named.ids.tolist() == listed.ids.tolist() == ["web", "shop", "post"]
    np.testing.assert_allclose(named.values, listed.values)


def test_arrays_have_no_encoder_to_refit(blobs):
    data = dataset_from_inputs(*blobs()[:2], None)
    assert refitted(data, np.arange(9)) is data


def test_texts_alone():
    texts = ["good film", "bad film", "good book", "bad book"] * 3
    data = dataset_from_inputs(texts, [1, 0] * 6, None, valid=(np.array(texts[:2]), [1, 0]))
    np.testing.assert_allclose(data.valid.X, data.pool.X[:2])
    assert data.labels.tolist() == [1, 0] * 6 and "Text: 0." in data.notes


def test_copies_share_a_fold_whatever_their_ids(frame):
    twice = pd.concat([frame, frame], ignore_index=True).assign(row_id=range(48))
    fold = folds(dataset_from_inputs(twice, "left", None))
    assert fold[:24].tolist() == fold[24:].tolist()


def test_a_rare_class_does_not_crash_the_folds(frame):
    frame.loc["001", "left"] = "maybe"
    assert np.isfinite(dataworth.value(frame, "left", method="loo").values).all()


def test_a_function_is_a_game():
    weights = np.array([3.0, -1.0, 0.5, 2.0])
    game = dataworth.game(lambda rows: weights[rows].sum(), 4)
    np.testing.assert_allclose(dataworth.value(game, method="shapley").values, weights)


REFUSALS = {
    "reset_index": lambda f: dataworth.value(pd.concat([f, f]), "left"),
    "different orders": lambda f: dataworth.value(f.drop(columns="left"), f["left"][::-1]),
    "holds the labels too": lambda f: dataworth.value(f, f["left"]),
    "one label a row": lambda f: dataworth.value(f, [0, 1]),
    "an infinite number": lambda f: dataworth.value(f.assign(x=[np.inf, *range(23)]), "left"),
    "too few": lambda f: dataworth.value(f[:3], "left"),
    "each of the 24 rows": lambda f: dataworth.value(f, "left", groups=[1, 2]),
    "must be a pair": lambda f: dataworth.value(np.eye(4), [0, 1, 0, 1], valid=np.eye(4)),
    "is for tables": lambda f: dataworth.value(np.eye(4), [0, 1, 0, 1], drop="a"),
    "Row 1 has a NaN": lambda f: dataworth.value(scipy.sparse.diags([1, np.nan]), [0, 1]),
    "number of players": lambda f: dataworth.game(len),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_names_its_cause(frame, cause):
    with pytest.raises(InputError, match=cause):
        REFUSALS[cause](frame)


def test_arrays_can_name_their_groups(tmp_path, blobs):
    X, y, _ = blobs(n=6)
    np.savez(path := tmp_path / "a.npz", X_train=X, y_train=y, site=[10, 10, 20, 20, 30, 30])
    assert load("arrays", path=str(path), group="site").groups.tolist() == [10, 10, 20, 20, 30, 30]
    with pytest.raises(InputError, match="Did you mean 'site'"):
        load("arrays", path=str(path), group="sites")


def paint(root, shades, size=(10, 10), mode="RGB"):
    for name, shade in shades.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size, shade).convert(mode).save(root / name)
    return str(root)


SHADES = {"dark/a.png": 0, "dark/deep/b.PNG": 51, "light é/c.bmp": 204, "light é/d.png": 255}


def test_a_folder_for_each_class(tmp_path):
    root = paint(tmp_path / "photos", SHADES | {"loose.png": 9, ".cache/e.png": 9})
    (tmp_path / "photos/dark/notes.txt").write_text("not an image")
    (tmp_path / "photos/dark/again").symlink_to(root)
    data = load("images", path=root)
    assert data.listed_ids.tolist() == [*SHADES, "loose.png"]
    assert data.labels.tolist() == ["dark", "dark", "light é", "light é"]
    assert data.pool.X.shape == (4, 1, 10, 10)
    np.testing.assert_allclose(data.pool.X.mean((1, 2, 3)), [0, 0.2, 0.8, 1], atol=1e-6)


def test_images_of_any_size_and_mode_in_split_folders(tmp_path):
    paint(tmp_path / "train", SHADES, (90, 70), "P")
    paint(tmp_path / "val", {"Dark/a.png": 51}, (5, 5), "LA")
    Image.new("RGBA", (9, 9), (255, 0, 0, 0)).save(tmp_path / "train/light é/clear.png")
    Image.new("RGB", (9, 9), "red").save(tmp_path / "train/light é/red.png")
    data = load("images", path=str(tmp_path))
    assert data.pool.X.shape == (6, 3, 32, 32) and data.valid.y.tolist() == [0]
    assert data.pool.X[3].min() == 1 and data.pool.X[5, :, 0, 0].tolist() == [1, 0, 0]


def test_bad_folders_name_their_cause(tmp_path):
    root = paint(tmp_path / "a", SHADES)
    with pytest.raises(InputError, match="no class folders"):
        load("images", path=root + "/light é")
    with pytest.raises(InputError, match="the class 'grey'"):
        load("images", path=root, valid_path=paint(tmp_path / "b", {"grey/a.png": 99}))
    (tmp_path / "a/dark/cut.png").write_bytes(b"\x89PNG\r\n")
    with pytest.raises(InputError, match=r"cut\.png is no readable image"):
        load("images", path=root)


@pytest.fixture
def models(tmp_path, monkeypatch):
    """Stands a tiny model in for the pretrained ones, and records what it is asked to embed."""
    monkeypatch.setenv("DATAWORTH_CACHE", str(tmp_path / "cache"))
    model, seen = torch.nn.Linear(1, 2), []

    def network(measure):
        def forward(items):
            seen.extend(items)
            return model(torch.tensor([[float(measure(item))] for item in items]))

        return model, forward

    monkeypatch.setattr(embed, "_text_network", lambda _: network(len))
    monkeypatch.setattr(embed, "_image_network", lambda *a: network(lambda x: a[2](x).mean()))
    return model, seen


def test_only_new_content_is_embedded(models):
    model, seen = models
    first = embed.embed_texts(["one", "three", "one"], "a/model")
    second = embed.embed_texts(["three", "eleven"], "a/model")
    assert seen == ["one", "three", "eleven"]
    truth = model(torch.tensor([[3.0], [5.0], [3.0], [5.0], [6.0]])).detach()
    np.testing.assert_allclose(np.vstack([first, second]), truth, atol=1e-6)


def test_features_of_an_updated_model_never_mix_with_older_ones(models):
    model, seen = models
    embed.embed_texts(["one"], "a/model")
    model.bias.data += 1
    embed.embed_texts(["one", "three"], "a/model")
    assert seen == ["one", "one", "three"]


def test_embedded_images_and_texts_become_the_features(models, tmp_path):
    model, _ = models
    data = load("images", path=paint(tmp_path / "a", SHADES), embed="a/model")
    truth = model(torch.tensor([[float(shade)] for shade in SHADES.values()])).detach()
    np.testing.assert_allclose(data.pool.X, truth, atol=1e-4)
    assert dataset_from_inputs(["a", "bb", "a"], [0, 1, 0], None, embed="b/model").pool.X.shape == (
        3,
        2,
    )


def test_embedding_without_its_libraries_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAWORTH_CACHE", str(tmp_path))
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"\[embed\]"):
        embed.embed_texts(["one"], "a/model")


def test_a_column_given_as_groups_is_no_feature_and_a_slip_is_named(own_files):
    frame = pd.read_csv("churn.csv")
    by_name, by_column = (
        dataworth.value(frame, "Churn", groups=own).values for own in ("supplier", frame.supplier)
    )
    assert by_name.tolist() == by_column.tolist()
    with pytest.raises(dataworth.InputError, match="groups="):
        dataworth.value(frame, "Churn", group="supplier")
    with pytest.raises(dataworth.InputError, match=r'dataset\("table"'):
        dataworth.value("churn.csv", "Churn")


def test_a_pipeline_that_picks_columns_is_not_given_encoded_ones(own_files):
    model = make_pipeline(make_column_transformer(("passthrough", [0, 1])), LogisticRegression())
    with pytest.raises(dataworth.InputError, match="picks columns"):
        dataworth.value(pd.read_csv("churn.csv"), "Churn", learner=model, raw=False)


def test_an_opendocument_sheet_reads_as_its_csv_does(own_files):
    pd.read_csv("churn.csv").to_excel("churn.ods", index=False)
    plain, sheet = (
        dataworth.dataset("table", path=f"churn.{end}", target="Churn") for end in ("csv", "ods")
    )
    np.testing.assert_allclose(sheet.pool.X, plain.pool.X, atol=1e-6)
