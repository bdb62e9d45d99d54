"""Sweeps and clusters."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, wandb_runs
from distributed import Client, LocalCluster
from scipy.stats import spearmanr

import dataworth
from dataworth.games import Subsets
from dataworth.games.journal import Journal
from dataworth.training import cluster
from dataworth.training.cluster import Clustered

pytestmark = pytest.mark.usefixtures("no_plots")

DATA = ("data.n=12", "data.n_valid=50", "curves=false")
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    "threads_per_worker": 1,
}


def test_each_job_is_its_own_wandb_run_and_failures_are_listed(cli, capsys, tmp_path):
    with pytest.raises(SystemExit, match="2 of 6 jobs failed"):
        cli(
            "value",
            "method=loo",
            "-m",
            "learner=logreg,ridge,knn",
            "seed=0,1",
            *DATA,
            "logger=wandb",
        )
    table, runs = pd.read_csv((folder := tmp_path / "run0") / "sweep.csv"), wandb_runs(folder)
    assert table["learner"].tolist() == ["logreg"] * 2 + ["ridge"] * 2 + ["knn"] * 2
    assert table["status"].tolist() == ["exact"] * 2 + ["failed"] * 2 + ["exact"] * 2
    assert "learner=ridge cannot do classification" in table["failure"][2]
    settings = [(run["config"]["learner"]["name"], run["config"]["seed"]) for run in runs]
    assert settings == [("logreg", 0), ("logreg", 1), ("knn", 0), ("knn", 1)]
    assert len({run["id"] for run in runs}) == 4 and {run["group"] for run in runs} == {"run0"}
    assert "Job 3 failed" in capsys.readouterr().out and (folder / "sweep.png").stat().st_size


def test_a_job_that_fails_while_fitting_closes_its_wandb_run(cli, tmp_path):
    with pytest.raises(SystemExit, match="NaN"):
        cli("value", *DATA, "method=loo", "learner=mlp", "learner.lr=1e30", "logger=wandb")
    assert [run["exit_code"] for run in wandb_runs(tmp_path)] == [1]


@pytest.mark.parametrize(
    "launcher",
    [
        ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
        ["hydra/launcher=submitit_local"],
    ],
    ids=["joblib", "submitit"],
)
def test_launchers_give_the_results_of_single_runs(tmp_path, launcher):
    sweep = [
        sys.executable,
        ROOT / "value.py",
        "-m",
        *launcher,
        "hydra.sweep.dir=out",
        "logger=none",
    ]
    subprocess.run(
        [*sweep, *DATA, "method=loo,shapley"], cwd=tmp_path, check=True, capture_output=True
    )
    truth = dataworth.value(dataworth.dataset("mnist35", n=12, n_valid=50), method="shapley")
    np.testing.assert_allclose(dataworth.load(tmp_path / "out/1").values, truth.values, atol=1e-12)
    assert pd.read_csv(tmp_path / "out/sweep.csv")["fits"].tolist() == [13, 4096]


def test_an_interrupted_sweep_goes_on_under_the_same_command(cli, monkeypatch, tmp_path):
    sweep = ("value", "-m", *DATA, "method=shapley", "budget.fits=900", "seed=0,1,2")
    append, written = Journal.append, []

    def appending(journal, key, utilities):
        append(journal, key, utilities)
        written.append((journal.path.parent.name, key))
        if [job for job, _ in written].count("1") == 1 and written[-1][0] == "1":
            os.kill(os.getpid(), signal.SIGTERM)

    whole, broken = cli(*sweep), tmp_path / "out"
    monkeypatch.setattr(Journal, "append", appending)
    with pytest.raises(SystemExit, match="143"):
        cli(*sweep, "hydra.sweep.dir=out")
    finished = (broken / "0/summary.json").read_bytes()
    for other in ((*sweep[:-1], "seed=0,1"), ("select", "-m", "seed=0,1,2")):
        with pytest.raises(SystemExit, match="another command"):
            cli(*other, "hydra.sweep.dir=out")
    for _ in range(2):
        cli(*sweep, "hydra.sweep.dir=out")
    assert (broken / "0/summary.json").read_bytes() == finished
    assert len(written) == len(set(written))  # nothing was fitted twice
    tables = (pd.read_csv(f / "sweep.csv").drop(columns="seconds") for f in (whole, broken))
    pd.testing.assert_frame_equal(*tables)


def test_a_launchers_job_remembers_the_config_dir(cli, tmp_path):
    (tmp_path / "mine/learner").mkdir(parents=True)
    (tmp_path / "mine/learner/nb.yaml").write_text("_target_: sklearn.naive_bayes.GaussianNB\n")
    sweep = [sys.executable, ROOT / "value.py", "--config-dir", "mine", "-m", *DATA, "learner=nb"]
    sweep += ["method=loo", "logger=none", "hydra/launcher=submitit_local", "hydra.sweep.dir=out"]
    subprocess.run(sweep, cwd=tmp_path, check=True, capture_output=True)
    cli("value", "resume=out/0", "budget.fits=50")
    assert (
        json.loads((tmp_path / "out/0/summary.json").read_text())["config"]["budget"]["fits"] == 50
    )


def test_the_slurm_launcher_composes(cli, capsys):
    cli("value", "hydra/launcher=slurm", "--cfg", "hydra", "-p", "hydra.launcher")
    said = capsys.readouterr().out
    assert "SlurmLauncher" in said and "timeout_min: 720" in said


def test_workers_may_die_and_join_without_changing_the_result(cli, monkeypatch):
    job = ("data.n=100", "data.n_valid=100", "method=shapley", "budget.fits=8000")
    alone, append, records = cli("value", *job), Journal.append, []
    with LocalCluster(n_workers=2, **LOOPBACK) as workers:

        def upset(journal, key, utilities):
            records.append(append(journal, key, utilities))
            if len(records) == 6:
                workers.workers[0].process.process._process.kill()
                workers.scale(3)

        monkeypatch.setattr(Journal, "append", upset)
        spread = cli("value", *job, "cluster=dask", f"cluster.address={workers.scheduler_address}")
    assert len(records) > 12
    np.testing.assert_allclose(
        dataworth.load(spread).values, dataworth.load(alone).values, atol=1e-12
    )


def test_a_local_cluster_selects_the_same_rows(cli):
    job = ("data.n=30", "data.n_valid=100", "k=4", "selector=greedy")
    spread, alone = cli("select", *job, "cluster=local", "cluster.workers=1"), cli("select", *job)
    assert (spread / "selection.csv").read_text() == (alone / "selection.csv").read_text()


def test_an_absent_scheduler_gets_one_line(cli):
    with LocalCluster(n_workers=0, **LOOPBACK) as closed:
        address = closed.scheduler_address
    with pytest.raises(SystemExit, match=r"No Dask scheduler answers at cluster\.address"):
        cli("value", *DATA, "cluster=dask", f"cluster.address={address}", "cluster.timeout=0.3")


def test_a_scheduler_that_dies_ends_the_run(blobs, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.5)
    X, y, valid = blobs()
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as workers,
        Client(workers.scheduler_address, timeout=1) as client,
    ):
        game = Clustered(dataworth.game(X, y, valid=valid), client)
        result = game.inner._result
        monkeypatch.setattr(game.inner, "_result", lambda future: (workers.close(), result(future)))
        with pytest.raises(dataworth.DataworthError, match="scheduler stopped answering"):
            game(Subsets.of([[0, 1]], 40))


def test_a_sweep_says_how_well_its_jobs_values_agree(cli, no_plots):
    folder = cli("value", "-m", *DATA, "method=knn_shapley,random", "curves=false")
    truth = spearmanr(*(dataworth.load(folder / job).values for job in "01"))[0]
    assert pd.read_csv(folder / "sweep.csv")["agreement"].tolist() == pytest.approx([truth] * 2)
