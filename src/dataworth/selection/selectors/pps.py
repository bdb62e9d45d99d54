"""Sampling in proportion to Shapley values: the four rules of Theorem 3.2.

A negative score counts as zero. Once no open row has a positive score, draws are uniform.
"""

from typing import Any, Literal

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.errors import InputError
from dataworth.games.closed_form import Runs
from dataworth.selection.scores import given_scores, scores
from dataworth.selection.base import Search

Rule = Literal["replacement", "sequential", "residual", "kset"]


def pps(search: Search, rule: Rule, method: Any, values: Any) -> None:
    if rule == "residual":
        if values is not None:
            raise InputError("selector.rule=residual scores again at each step: drop the values.")
        while search.room and not search.meter.late:
            search.add(_independent(*scores(search, method, search.room), 1, search.rng), "pps")
        return
    runs, found = scores(search, method) if values is None else given_scores(search, values)
    if rule == "sequential":
        search.add(_distinct(runs, found, search.k, search.rng), "pps")
    elif rule == "replacement":  # a row drawn twice is kept once
        search.add(_independent(runs, found, search.k, search.rng), "pps")
    else:  # equation (38): one weighted pivot, and the others uniform
        search.add(_independent(runs, found, 1, search.rng), "pps")
        search.add(search.open().draw(search.room, search.rng), "pps")


def _weights(found: Floats) -> Floats:
    return np.fmax(found, 0)


def _independent(runs: Runs, found: Floats, count: int, rng: np.random.Generator) -> Ints:
    mass = runs.counts * (_weights(found) if _weights(found).any() else 1.0)
    run = rng.choice(len(runs), count, p=mass / mass.sum())
    return runs.starts[run] + rng.integers(runs.counts[run])


def _distinct(runs: Runs, found: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Each player waits an exponential time at the rate of its score, and the first k win.

    Only a run's first k arrivals can matter. The j-th follows after a wait at its remaining rate.
    """
    kept = np.minimum(runs.counts, k)
    run = np.repeat(np.arange(len(runs)), kept)
    first = run.searchsorted(run)
    waits = rng.exponential(size=len(run)) / (runs.counts[run] - np.arange(len(run)) + first)
    times, weights = waits, _weights(found)[run]
    for long in np.flatnonzero(kept > 1):
        times[run == long] = waits[run == long].cumsum()
    winners = run[np.lexsort((times / np.where(weights > 0, weights, 1), weights == 0))[:k]]
    players = runs.starts[winners]
    for long in np.unique(winners[runs.counts[winners] > 1]):
        players[winners == long] = runs[long[None]].draw((winners == long).sum(), rng)
    return players
