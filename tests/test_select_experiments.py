"""The selection paper's games and experiments, from the command line."""

import json

import pandas as pd
import pytest
from pytest import approx

pytestmark = pytest.mark.usefixtures("no_plots")


def test_the_paper_s_games_play_from_the_command_line(cli):
    folder = cli("select", "-m", "game=shapley_failure,layered", "k=3", "selector=greedy")
    checks = [json.loads((folder / j / "summary.json").read_text())["check"] for j in "01"]
    assert [(c[0]["valid"], c[-1]["valid"]) for c in checks] == [approx((2.8, 2.8)), (3, 3)]


@pytest.mark.parametrize(
    "name",
    ["shapley_failure", "loo_failure", "pps_failure", "kset_failure", "thresholds", "layered"],
)
def test_each_separation_shows_in_its_experiment(name, cli):
    k = 25 if name == "thresholds" else 8
    folder = cli("select", f"experiment={name}", f"study.values=[{k}]", "study.draws=10")
    table = pd.read_csv(folder / "study.csv")
    assert table["ratio"][0] == approx(1)
    assert table["ratio"].iloc[-2] <= table["ratio"].iloc[-1] + 1e-9 < 0.9


def test_the_curvature_experiment_stays_above_its_floors(cli):
    table = pd.read_csv(cli("select", "experiment=curvature", "study.draws=2") / "study.csv")
    for _, lines in table.groupby("curvature"):
        assert lines["ratio"][~lines["bound"]].min() >= lines["ratio"][lines["bound"]].max() - 1e-9
