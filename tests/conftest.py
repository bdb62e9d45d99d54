import json
import os
import struct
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


def wandb_runs(folder):
    """Each offline run under `folder`, read back from its transaction log."""
    from wandb.proto.wandb_internal_pb2 import Record

    runs = []
    for path in sorted(Path(folder).rglob("offline-run-*/*.wandb")):
        run = {"history": [], "artifacts": []}
        for record in map(Record.FromString, _log_records(path.read_bytes())):
            if record.HasField("run") and "id" not in run:
                config = _items(record.run.config.update)
                run |= {"id": record.run.run_id, "group": record.run.run_group, "config": config}
            elif record.HasField("history"):
                run["history"].append(_items(record.history.item))
            elif record.HasField("artifact"):
                run["artifacts"].append(record.artifact.type)
            elif record.HasField("exit"):
                run["exit_code"] = record.exit.exit_code
        runs.append(run)
    return runs


def _items(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def _log_records(content):
    """LevelDB's log format after a 7-byte header: records in fragments, in blocks of 32 KiB."""
    place, record = 7, b""
    while place + 7 <= len(content):
        if (left := -place % 32768) and left < 7:
            place += left
            continue
        length, kind = struct.unpack_from("<4xHB", content, place)
        record, place = record + content[place + 7 : place + 7 + length], place + 7 + length
        if kind in (1, 4):  # a whole record, or its last fragment
            yield record
            record = b""


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing is most of a tiny run's time, so tests of other things leave it out."""
    monkeypatch.setattr("dataworth.report.result.Result.pictures", lambda _: {})
