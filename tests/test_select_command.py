"""`select.py` and its files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import dataworth

SMALL = ("data.n=40", "data.n_valid=60", "data.n_test=60", "budget.fits=200")


def test_the_command_writes_what_python_returns(cli):
    folder = cli("select", "k=6", "selector=pipeline", *SMALL)
    data = dataworth.dataset("mnist35", n=40, n_valid=60, n_test=60)
    result = dataworth.select(data, k=6, selector="pipeline", fits=200)
    table = pd.read_csv(folder / "selection.csv")
    assert table["id"].tolist() == data.ids[result.indices].tolist()
    assert table["order"].tolist() == [1, 2, 3, 4, 5, 6] and table["stage"][0] == "core"
    assert json.loads((folder / "summary.json").read_text())["check"] == result.check


def test_top_k_reads_an_earlier_run(cli):
    earlier = cli("value", "method=loo", "metric=log_loss", *SMALL)
    choose = ("k=5", "selector=topk", f"selector.values={earlier}", *SMALL)
    result, values = dataworth.load(cli("select", *choose)), pd.read_csv(earlier / "values.csv")
    assert result.ids.tolist() == values.sort_values("rank")["id"][:5].tolist() and not result.fits
    with pytest.raises(SystemExit, match="same data settings"):
        cli("select", *choose, "data.seed=1")


def test_a_plain_table_gives_back_its_own_rows(cli, blobs, tmp_path):
    X, y, _ = blobs(60)
    table = pd.DataFrame({"key": [f"r{i}" for i in range(60)], "a": X[:, 0], "b": X[:, 1]})
    table["kind"] = np.where(np.arange(60) == 3, "", np.array(["no", "yes"])[y])
    table.to_csv(tmp_path / "t.csv", index=False)
    source = ("data=table", "data.path=t.csv", "data.target=kind", "data.id=key")
    folder = cli("select", *source, "k=8", "budget.fits=100", "hold_out=true")
    result, held = dataworth.load(folder), pd.read_csv(folder / "held_out.csv")
    assert table["key"][result.indices].tolist() == result.ids.tolist()
    wanted = table.iloc[np.sort(result.indices)].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "selected_rows.csv"), wanted)
    assert set(held["role"]) == {"valid", "test"} and not set(held["id"]) & set(result.ids)


def test_the_script_does_not_hide_the_standard_library(tmp_path):
    """Where `select` is built in, nothing can hide it, so the script is loaded under its name."""
    code = (
        "import importlib.util as u, sys; spec = u.spec_from_file_location('select', 'select.py');"
        "sys.modules['select'] = m = u.module_from_spec(spec); spec.loader.exec_module(m);"
        "import select, subprocess; assert select.select and sys.path[0] == ''"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_a_folder_of_images_gives_a_smaller_folder(cli, own_files, no_plots):
    folder = cli("select", "data=images", "data.path=photos", "k=4", "selector=facility")
    copies = {p.relative_to(folder / "selected").as_posix(): p for p in folder.rglob("*.png")}
    assert copies.keys() == set(dataworth.load(folder).ids) and len(copies) == 4
    assert all(
        path.read_bytes() == Path("photos", name).read_bytes() for name, path in copies.items()
    )
