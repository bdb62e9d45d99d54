"""A folder holds one result, and nothing in it is replaced that dataworth did not write."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dataworth
from dataworth import InputError
from dataworth.jobs.record import Record
from dataworth.report.base import Report
from dataworth.results.manifest import MANIFEST

pytestmark = pytest.mark.usefixtures("no_plots", "own_files")

TINY = ("data.n=6", "data.n_valid=20")
RUNS = {
    "value": ("value", *TINY, "method=loo"),
    "select": ("select", *TINY, "k=2", "selector=random", "check=false"),
    "diagnose": ("diagnose", *TINY),
    "train": ("train", *TINY),
}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def chosen(k, kind="table", path="churn.csv"):
    options = {"target": "Churn", "id": "customerID"} if kind == "table" else {}
    data = dataworth.dataset(kind, path=path, **options)
    return dataworth.select(data, k=k, selector="random", check=False)


def valued(method="loo", **options):
    return dataworth.value(dataworth.dataset("mnist35", n=20, n_valid=20), method=method, **options)


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("value", name) for name in ("values.csv", "valuer.npz", "curves.csv", "summary.json")),
        *(("value", name) for name in ("report.html", "run.json", "checkpoint.bin", ".lock")),
        *(("select", name) for name in ("selected_rows.csv", "held_out.csv", "selected/a/1.png")),
        ("select", "study.csv"),
        ("select", "wandb/debug.log"),
        ("diagnose", "defect.csv"),
        ("train", "metrics.csv"),
        ("train", "model.ckpt"),
    ],
)
def test_a_command_refuses_before_any_work(cli, monkeypatch, command, name):
    monkeypatch.setattr("dataworth.cli.job.load", lambda *_: pytest.fail("It read the data."))
    put(f"out/{name}")
    with pytest.raises(SystemExit, match=r"in the way|already holds a run"):
        cli(*RUNS[command], "hydra.run.dir=out", "logger=wandb")
    assert Path("out", name).read_text() == "mine" and contents("out").keys() <= {name}


@pytest.mark.parametrize("name", ["sweep.csv", "sweep.png", "multirun.yaml", "0/job.json"])
def test_a_sweep_replaces_no_file_of_the_users(cli, name):
    put(f"out/{name}")
    with pytest.raises(SystemExit):
        cli(*RUNS["value"], "-m", "hydra.sweep.dir=out")
    assert Path("out", name).read_text() == "mine"


def test_other_files_may_share_the_folder(cli):
    put("out/selected_rows.csv")
    cli(*RUNS["value"], "hydra.run.dir=out")
    chosen(4, "images", "photos").save("out")
    assert Path("out/selected_rows.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["selection.csv", "selected_rows.csv", "report.html"])
@pytest.mark.parametrize("edited", [False, True])
def test_saving_changes_nothing_if_a_file_is_the_users(name, edited):
    if edited:
        chosen(8).save("out")
    put(f"out/{name}")
    before = contents("out")
    with pytest.raises(InputError, match=name):
        chosen(4).save("out")
    assert contents("out") == before


@pytest.mark.parametrize(
    ("kind", "path", "written"),
    [("table", "churn.csv", "out/selected_rows.csv"), ("images", "photos", "out/selected")],
)
def test_a_runs_input_is_the_users_though_dataworth_wrote_it(kind, path, written):
    chosen(18, kind, path).save("out")
    before, second = contents("out"), chosen(4, kind, written)
    with pytest.raises(InputError, match="input"):
        second.save("out")
    assert contents("out") == before
    second.save("elsewhere")
    second.save("elsewhere")


@pytest.mark.parametrize("manifest", [True, False], ids=["listed", "format1"])
@pytest.mark.parametrize("source", [("table", "churn.csv"), ("images", "photos")])
def test_a_second_result_leaves_nothing_of_the_first(manifest, source):
    chosen(16, *source).save("out")
    for result, alone in ((chosen(4, *source), "four"), (valued(), "values")):
        if not manifest:
            Path("out", MANIFEST).unlink()
        result.save("out")
        result.save(alone)
        assert contents("out") == contents(alone)
    assert not Path("out/selected").exists()


def test_a_folders_valuer_is_that_of_its_result():
    result = valued("distributional", fits=400)
    result.save("out")
    X, y = np.zeros((2, 784)), [3, 5]
    prices = (dataworth.price(r.valuer, X, y).values for r in (result, dataworth.load("out")))
    np.testing.assert_array_equal(*prices)
    valued().save("out")
    assert not Path("out/valuer.npz").exists()
    result.valuer.save("out/valuer.npz")
    assert dataworth.load("out").valuer is None


def test_a_loaded_result_saved_in_place_keeps_the_chosen_rows():
    chosen(4).save("out")
    before = contents("out")
    dataworth.load("out").save("out")
    assert contents("out").keys() == before.keys()
    assert contents("out")["selected_rows.csv"] == before["selected_rows.csv"]


def test_a_manifest_cannot_name_files_outside_its_folder():
    valued().save("out")
    shutil.copy("out/values.csv", "outside.csv")
    manifest = json.loads(Path("out", MANIFEST).read_text())
    for name in ("../outside.csv", str(Path("outside.csv").resolve())):
        manifest["files"][name] = manifest["files"]["values.csv"]
    put(f"out/{MANIFEST}", json.dumps(manifest))
    chosen(4).save("out")
    assert Path("outside.csv").exists() and not Path("out/values.csv").exists()


def test_a_failed_save_leaves_the_earlier_result():
    chosen(8, "images", "photos").save("out")
    before, second = contents("out"), chosen(4, "images", "photos")
    Path("photos", second.ids[-1]).unlink()
    with pytest.raises(FileNotFoundError):
        second.save("out")
    assert contents("out") == before


def test_a_failure_in_drawing_loses_only_the_page(monkeypatch):
    chosen(4).save("out")
    monkeypatch.setattr(Report, "pictures", property(lambda _: 1 / 0))
    (result := valued()).save("bare", page=False)
    with pytest.raises(ZeroDivisionError):
        result.save("out")
    assert contents("out") == contents("bare")
    np.testing.assert_array_equal(pd.read_csv("out/values.csv")["id"], result.ids)


def test_a_kept_answer_survives_a_failed_check_and_is_not_yet_finished(cli, monkeypatch):
    def failing(*_):
        saved_before.extend(dataworth.load("run0").values)  # so a kill would keep them too
        raise MemoryError

    saved_before = []
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"failed.*MemoryError"):
        patch.setattr("dataworth.jobs.checks.curves", failing)
        cli(*RUNS["value"])
    kept = dataworth.load("run0")
    assert kept.values.tolist() == saved_before and "curves" not in kept.evaluation
    assert not Record.read(Path("run0")).finished
    cli("value", "resume=run0")
    checked = dataworth.load("run0")
    assert "curves" in checked.evaluation and Path("run0/report.html").exists()
    np.testing.assert_array_equal(checked.values, kept.values)


@pytest.mark.parametrize("word", ["+sede=1", "seed=abc", "data.n=999999", "dry_run=true"])
@pytest.mark.parametrize("folder", ["mine", "mine/new/run", "link", "."])
def test_a_refusal_removes_the_folders_that_it_made_and_no_others(cli, folder, word):
    Path("mine").mkdir(0o700)
    Path("link").symlink_to("mine")
    before = sorted(Path().iterdir()), Path("mine").stat().st_mode
    with nullcontext() if word == "dry_run=true" else pytest.raises(SystemExit):
        cli(*RUNS["value"], word, f"hydra.run.dir={folder}")
    assert (sorted(Path().iterdir()), Path("mine").stat().st_mode) == before
    assert not list(Path("mine").iterdir())


@pytest.mark.parametrize("folder", ["mine", "mine/new/run"])
def test_a_refusal_in_python_does_the_same(folder):
    Path("mine").mkdir()
    with pytest.raises(InputError, match="too small"):
        valued(fits=2, resume=folder)
    assert not list(Path("mine").iterdir())
