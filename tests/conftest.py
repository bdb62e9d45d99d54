import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
# W&B's service outlives a test and keeps the folders that it started with.
_WANDB_HOME = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
for _kind in ("DATA", "CACHE", "CONFIG"):
    os.environ[f"WANDB_{_kind}_DIR"] = _WANDB_HOME.name


@pytest.fixture(autouse=True)
def _no_real_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAWORTH_DATA", str(tmp_path / "named"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, without W&B unless it is asked for, and gives its folder.

    A refusal is a SystemExit whose code is the message.
    """
    monkeypatch.chdir(tmp_path)
    runs = iter(range(1000))

    def run(command, *overrides):
        folder = tmp_path / f"run{next(runs)}"
        where = "hydra.sweep.dir" if "-m" in overrides else "hydra.run.dir"
        quiet = [] if any(o.startswith("logger") for o in overrides) else ["logger=none"]
        monkeypatch.setattr(sys, "argv", [command, f"{where}={folder}", *quiet, *overrides])
        import_module(f"dataworth.cli.{command}").main()
        return folder

    return run


@pytest.fixture(scope="session")
def blobs():
    """Makes overlapping classes, or a noisy linear target if `classes` is 0: X, y, (Xv, yv)."""

    def make(n=40, features=5, classes=2, valid=60, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n + valid, features))
        if classes:
            y = np.arange(n + valid) % classes
            X += rng.normal(size=(classes, features))[y] * 1.5 / features**0.5
        else:
            y = X @ rng.normal(size=features) + rng.normal(size=n + valid) + 3
        return X[:n], y[:n], (X[n:], y[n:])

    return make
