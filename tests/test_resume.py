"""Checkpoints, signals and resumed runs."""

import errno
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from filelock import FileLock

import dataworth
from dataworth.cli.overrides import read_record
from dataworth.games.journal import Journal, Journaled
from dataworth.jobs.record import Record
from dataworth.training.retraining import Retraining
from dataworth.training.threads import limited

pytestmark = pytest.mark.usefixtures("no_plots")

DATA = ("data.n=40", "data.n_valid=100")
JOBS = {
    "value": (*DATA, "method=shapley", "budget.fits=4000"),
    "select": (*DATA, "k=6", "selector=greedy"),
    "diagnose": (*DATA, "k=6", "verdict=false", "defect.sizes=[10,20]", "defect.triples=20"),
}
STORED = Path(__file__).with_name("stored")


def table(folder):
    return (folder / dataworth.load(folder).table).read_bytes()


def files(folder):
    """Each file's content, and when it was written."""
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {
        str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mtime_ns)
        for path in paths
    }


def on_another_device(monkeypatch):
    """There the batches differ, so none of them is in the checkpoint."""
    start = Journaled.__init__
    monkeypatch.setattr(Journaled, "__init__", lambda *args: start(*args[:-1], args[-1] + b"!"))


@pytest.fixture
def fits(monkeypatch):
    """Counts the subsets that are really fitted."""
    counted, stream = [], Retraining.stream

    def counting(game, subsets, pieces):
        for utilities in stream(game, subsets, pieces):
            counted.append(len(utilities) // math.prod(game.shape))
            yield utilities

    monkeypatch.setattr(Retraining, "stream", counting)
    return counted


def after_records(monkeypatch, count, action):
    append, seen = Journal.append, []

    def appending(journal, key, utilities):
        seen.append(append(journal, key, utilities))
        if len(seen) == count:
            action()

    monkeypatch.setattr(Journal, "append", appending)


@pytest.mark.parametrize(
    ("command", "more", "number", "status"),
    [
        ("value", ("curves=false",), signal.SIGINT, "partial"),
        ("select", ("check=false",), signal.SIGTERM, "partial"),
        ("select", (), signal.SIGTERM, "complete"),  # it comes during the check
        ("diagnose", (), signal.SIGTERM, "partial"),
    ],
)
def test_a_signal_saves_partial_results_and_a_resume_completes_them(
    cli, fits, monkeypatch, tmp_path, capsys, command, more, number, status
):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    whole, needed = cli(command, *JOBS[command], *more), sum(fits)
    after_records(monkeypatch, len(fits) * 2 // 3, lambda: os.kill(os.getpid(), number))
    fits.clear()
    with pytest.raises(SystemExit) as stopped:
        cli(command, *JOBS[command], *more)
    assert stopped.value.code == 128 + number
    broken = tmp_path / "run1"
    kept = dataworth.load(broken)
    assert kept.status == status and "interrupted" in str(kept).lower()
    saved = sum(fits)
    cli(command, f"resume={broken}")
    reused = re.search(r"Reused ([\d,]+) saved fits", capsys.readouterr().err)[1]
    assert int(reused.replace(",", "")) == saved
    assert table(broken) == table(whole)
    assert sum(fits) == needed


def test_a_killed_process_resumes_from_another_directory(cli, tmp_path):
    job = (*DATA, "method=shapley", "budget.fits=60000", "budget.precision=0", "logger=none")
    arguments = [sys.executable, ROOT / "value.py", *job, f"hydra.run.dir={tmp_path / 'killed'}"]
    checkpoint = tmp_path / "killed/checkpoint.bin"
    with subprocess.Popen(arguments, cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            checkpoint.exists() and checkpoint.stat().st_size > 9000
        ):
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed/values.csv").exists()
    whole = cli("value", *job)
    cli("value", "resume=killed")
    assert table(tmp_path / "killed") == table(whole)


def test_a_larger_budget_refines_a_finished_run(cli, fits):
    folder = cli("value", *JOBS["value"], "curves=false")
    fits.clear()
    cli("value", f"resume={folder}", "budget.fits=9000")
    assert 5000 <= sum(fits) < 7500  # only the last, cut-short batch is not reused
    assert table(folder) == table(cli("value", *JOBS["value"], "budget.fits=9000"))


def test_the_number_of_threads_changes_no_bit(cli):
    with limited(1):
        one = cli("value", *JOBS["value"], "data.n=300", "metric=log_loss")
    with limited(3):
        three = cli("value", *JOBS["value"], "data.n=300", "metric=log_loss")
    np.testing.assert_allclose(dataworth.load(one).values, dataworth.load(three).values, atol=1e-12)


def test_a_cut_off_checkpoint_keeps_its_whole_records(cli, fits, caplog):
    folder, needed = cli("value", *JOBS["value"]), sum(fits)
    before, checkpoint = table(folder), folder / "checkpoint.bin"
    os.truncate(checkpoint, checkpoint.stat().st_size * 3 // 4)
    (folder / "summary.json").unlink()
    fits.clear()
    cli("value", f"resume={folder}")
    assert table(folder) == before and 0 < sum(fits) < 0.6 * needed
    assert [("cut off" in record.message) for record in caplog.records] == [True]


def test_a_full_disk_gets_one_line_and_the_checkpoint_survives(cli, monkeypatch, tmp_path):
    whole, opening = cli("value", *JOBS["value"]), Path.open

    def full(path, mode="r", *args, **options):
        if mode == "ab" and path.exists() and path.stat().st_size > 9000:
            with opening(path, mode) as file:
                file.write(b"half a record")
            raise OSError(errno.ENOSPC, "No space left on device")
        return opening(path, mode, *args, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"No space left.*resume="):
        patch.setattr(Path, "open", full)
        cli("value", *JOBS["value"])
    assert sum(n for _, n in Journal(tmp_path / "run1/checkpoint.bin").places.values()) > 1000
    cli("value", "resume=run1")
    assert table(tmp_path / "run1") == table(whole)


def test_a_folder_that_cannot_be_made_gets_one_line(cli, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="writable"):
        cli("value", "hydra.run.dir=file/run")


@pytest.mark.parametrize(
    ("change", "named"),
    [("seed=1", "seed was 0"), ("learner=knn", "learner was auto"), ("learner.C=2", "learner.C")],
)
def test_changed_settings_are_refused_by_name(cli, change, named):
    before = table(folder := cli("value", *DATA, "method=loo"))
    with pytest.raises(SystemExit, match=named):
        cli("value", f"resume={folder}", change)
    assert table(folder) == before
    cli("value", f"resume={folder}")


def test_changed_data_or_code_is_refused_by_name(cli, blobs, tmp_path, monkeypatch):
    X, y, (Xv, yv) = blobs(6)
    np.savez("d.npz", X_train=X, y_train=y, X_valid=Xv, y_valid=yv)
    (code := tmp_path / "mine.py").write_text(
        "from torch import nn\nmake = lambda: nn.Linear(5, 1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    folder = cli(
        "value", "data=arrays", "data.path=d.npz", "method=loo", "learner._target_=mine.make"
    )
    code.write_text(code.read_text().replace("5, 1", "5, 2, bias=False"))
    with pytest.raises(SystemExit, match="learner's code or parameters changed"):
        cli("value", f"resume={folder}")
    np.savez("d.npz", X_train=X + 1e-9, y_train=y, X_valid=Xv, y_valid=yv)
    with pytest.raises(SystemExit, match="training data changed"):
        cli("value", f"resume={folder}")


def test_a_folder_holds_one_run_and_one_process(cli):
    before = table(folder := cli("value", *DATA, "method=loo"))
    with pytest.raises(SystemExit, match="already holds a run"):
        cli("value", f"hydra.run.dir={folder}")
    with FileLock(folder / ".lock"), pytest.raises(SystemExit, match="Another process"):
        cli("value", f"resume={folder}")
    with pytest.raises(SystemExit, match=r"value\.py"):
        cli("select", f"resume={folder}")
    assert table(folder) == before


@pytest.mark.parametrize("stored", sorted(STORED.glob("format*/*")), ids=lambda path: path.name)
def test_stored_runs_open_and_stay_as_they_are(cli, fits, capsys, tmp_path, stored):
    folder = shutil.copytree(stored, tmp_path / "copy")
    result = dataworth.load(folder)
    assert result.finding() and len(result.to_frame()) == table(folder).count(b"\n") - 1
    if stored.name == "train":
        assert torch.load(folder / "model.ckpt", weights_only=True)["state_dict"]
    else:
        assert Journal(folder / "checkpoint.bin").places
    before = files(folder)
    cli(stored.name, f"resume={folder}")
    assert files(folder) == before and not fits
    assert table(folder) == table(stored) and str(result) in capsys.readouterr().out


def test_a_stored_run_is_refined_and_remembers_its_format(cli, tmp_path):
    folder = shutil.copytree(STORED / "format1/value", tmp_path / "copy")
    cli("value", f"resume={folder}", "budget.fits=5000")
    data = dataworth.dataset("digits", n=12, n_valid=30, n_test=30)
    exact = dataworth.value(data, method="shapley").values
    np.testing.assert_allclose(dataworth.load(folder).values, exact, atol=1e-12)
    assert json.loads((folder / "run.json").read_text())["format"] == 2
    assert Record.read(folder).started_in == 1
    assert Record.read(cli("value", *DATA, "method=loo")).started_in == 2


def test_format_1_knows_a_users_learner_by_its_source_file(cli, tmp_path, monkeypatch):
    source = "from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass\n"
    (tmp_path / "my_bayes.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    folder = cli(
        "value", "data.n=6", "method=loo", "curves=false", "learner._target_=my_bayes.Mine"
    )
    record = json.loads((folder / "run.json").read_text())
    old = {
        key: record[key] for key in ("command", "directory", "config_dir", "overrides", "config")
    }
    old |= {"format": 1, "fingerprints": {"learner's code": sha256(source.encode()).hexdigest()}}
    (folder / "run.json").write_text(json.dumps(old))
    cli("value", f"resume={folder}")
    (tmp_path / "my_bayes.py").write_text(source + "Mine.var_smoothing = 1\n")
    with pytest.raises(SystemExit, match="learner's source file changed"):
        cli("value", f"resume={folder}")


def test_format_1_keeps_what_its_overrides_were_expanded_to(tmp_path):
    record = json.loads((STORED / "format1/value/run.json").read_text())
    record["overrides"] = ["data.n_test=${data.n_valid}", "data.target=a\\,b"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert read_record(tmp_path).overrides == ["data.n_test=30", "data.target=a,b"]


def test_another_device_never_leaves_less_than_the_finished_result(cli, fits, monkeypatch, capsys):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    before = files(folder := cli("value", *JOBS["value"], "curves=false"))
    on_another_device(monkeypatch)
    fits.clear()
    cli("value", f"resume={folder}", "device=cpu")
    assert files(folder) == before and not fits
    cli("value", f"resume={folder}", "budget.seconds=1e-6")
    assert "Reused 0 saved fits" in capsys.readouterr().err
    after_records(monkeypatch, 1, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(SystemExit):
        cli("value", f"resume={folder}", "budget.seconds=null", "budget.fits=9000")
    assert all(files(folder)[name] == before[name] for name in ("values.csv", "summary.json"))
    cli("value", f"resume={folder}")
    assert dataworth.load(folder).fits == 9000


def test_a_requeued_command_goes_on_in_its_folder(cli, fits, monkeypatch, tmp_path):
    whole, needed = cli("value", *JOBS["value"]), sum(fits)
    after_records(monkeypatch, 2, lambda: os.kill(os.getpid(), signal.SIGTERM))
    fits.clear()
    with pytest.raises(SystemExit):
        cli("value", *JOBS["value"], "hydra.run.dir=job")
    cli("value", *JOBS["value"], "hydra.run.dir=job")
    assert table(tmp_path / "job") == table(whole) and sum(fits) == needed


def test_an_edited_result_is_not_refined_away(cli, fits):
    folder = cli("value", *JOBS["value"])
    (folder / "values.csv").write_bytes(edited := table(folder).replace(b"0", b"1"))
    fits.clear()
    with pytest.raises(SystemExit, match=r"values\.csv is in the way"):
        cli("value", f"resume={folder}", "budget.fits=9000")
    assert (folder / "values.csv").read_bytes() == edited and not fits


def test_auto_keeps_its_choice_under_another_budget(cli):
    folder = cli("value", *DATA, "budget.fits=40000", "budget.precision=1", "curves=false")
    cli("value", f"resume={folder}", "budget.fits=100")
    assert Record.read(folder).chosen["name"] == dataworth.load(folder).method == "shapley"
    assert dataworth.load(cli("value", *DATA, "budget.fits=100")).method == "effects"
