"""Checkpoints' share of a run, memory at ten times the fits, and two Dask workers against one."""

import tempfile
from pathlib import Path

import numpy as np

import dataworth
from benchmarks.timing import command, header, row, timed
from dataworth.games.journal import Journal, Journaled
from dataworth.games.piecewise import PiecewiseWrapper
from dataworth.training import clients as clusters
from dataworth.training.cluster import Clustered


class Clocked(PiecewiseWrapper):
    """Adds up the time for which the caller waits on the inner game."""

    seconds = 0.0

    def stream(self, subsets, pieces):
        inner = self.inner.stream(subsets, pieces)
        for _ in pieces:
            seconds, utilities = timed(next, inner)
            self.seconds += seconds
            yield utilities


def checkpoint_share():
    with tempfile.TemporaryDirectory() as folder:
        fitting = Clocked(dataworth.game(dataworth.dataset("mnist35")))
        saving = Clocked(Journaled(fitting, Journal(Path(folder, "checkpoint.bin")), b""))
        result = dataworth.value(saving, method="shapley", fits=80_000)
    return (saving.seconds - fitting.seconds) / result.seconds


def peak(fits):
    with tempfile.TemporaryDirectory() as folder:
        job = ("data=mnist35", "data.n=100", "data.n_valid=200", "method=shapley", "logger=none")
        return command("value.py", folder, *job, "budget.precision=0", f"budget.fits={fits}")[1]


def speed_ups():
    data, rng = dataworth.dataset("mnist35", n_valid=1000), np.random.default_rng(0)
    subsets = [rng.choice(1000, size, replace=False) for size in rng.integers(10, 100, 24)]
    games = {name: dataworth.game(data, learner=name) for name in ("cnn", "forest")}
    seconds = {}
    for workers in (1, 2):
        with clusters.local(workers, "cpu") as client:
            for name, game in games.items():
                (spread := Clustered(game, client))(subsets[:4])
                seconds[name, workers], _ = timed(spread, subsets)
    return {name: seconds[name, 1] / seconds[name, 2] for name in games}


def main():
    header("What", "Measured")
    row("Checkpoints' share of the run", f"{checkpoint_share():.1%}")
    row("Peak GB at 100,000 and 1,000,000 fits", f"{peak(10**5):.2f}, {peak(10**6):.2f}")
    for name, ratio in speed_ups().items():
        row(f"Two one-thread workers against one, {name}", f"{ratio:.2f}x")
