"""What an offline W&B run holds, and where."""

import os

import numpy as np
import pytest
from conftest import wandb_runs

from dataworth.cli.redaction import redacted_config


@pytest.mark.parametrize("cells", [False, True])
def test_a_run_names_no_folder_but_its_own_and_stores_nothing_elsewhere(
    cli, no_plots, blobs, tmp_path, monkeypatch, cells
):
    (elsewhere := tmp_path / "home").mkdir()
    for kind in ("DATA", "CACHE"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(elsewhere))
    (private := tmp_path / "zoë & secret").mkdir()
    X, y, _ = blobs(12)
    np.savez(private / "rows.npz", X_train=X, y_train=y)
    job = ("data=arrays", f"data.path={private / 'rows.npz'}", "method=loo")
    folder = cli("value", *job, f"logger.cells={cells}")
    cli("value", f"resume={folder}", "logger=wandb", "budget.fits=500")
    runs = wandb_runs(folder)
    assert [run["config"]["data"]["path"] for run in runs] == ["rows.npz"] * 2
    assert {run["config"]["resume"] for run in runs} == {None, folder.name}
    assert all("results" in run["artifacts"] for run in runs)
    staged = list((folder / "wandb").rglob("staging/*"))
    assert staged and not list(elsewhere.iterdir())
    for path in [*staged, *folder.rglob("*.wandb")]:
        # `wandb sync` finds the staged files by their paths.
        content = path.read_bytes().replace(bytes(staged[0].parent), b"")
        assert b"secret" not in content and bytes(tmp_path) not in content
    assert os.environ["WANDB_DATA_DIR"] == str(elsewhere)


def test_paths_and_addresses_are_hidden_and_other_settings_stay():
    kept = {"embed": "timm/resnet18", "sep": "/", "lr": 0.1, "drop": ["a/b"], "id": None}
    private = {"subset": "~/me/s.csv", "files": ["/srv/a.csv"], "address": "tcp://127.0.0.1:1"}
    public = {"subset": "s.csv", "files": ["a.csv"], "address": "hidden"}
    assert redacted_config({"group": kept | private}) == {"group": kept | public}
