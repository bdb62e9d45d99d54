"""A selection from start to end."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dataworth import catalog
from dataworth.arrays import Floats
from dataworth.catalog import Choice
from dataworth.data.dataset import Dataset
from dataworth.data.duplicates import Copies
from dataworth.data.holdout import Split, crowds_out, hold_out
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.games.closed_form import ClosedFormGame
from dataworth.report.selection import Selection
from dataworth.report.valuation import Valuation
from dataworth.selection.check import check
from dataworth.selection.meter import Cost, Meter
from dataworth.selection.plan import check_cost, selection_cost
from dataworth.selection.base import Search
from dataworth.selection.size import count_of
from dataworth.problem import Problem
from dataworth.budget import Budget
from dataworth.valuation.driver import Watcher

CLUSTERS_SHOWN = 10
ROLES = {"valid": "validation", "test": "test"}


def select(
    subject: Problem | Game,
    selector: Choice,
    k: float,
    budget: Budget,
    seed: int,
    checked: bool,
    baseline: Any,
    watch: Watcher | None = None,
) -> Selection:
    search, split = _prepared(subject, k, Meter(budget, watch), seed, checked)
    selector = _with_values(selector, subject, split)
    for method in (baseline, selector.options.get("method")):
        if method is not None:
            catalog.choose("method", method)  # a misspelt name is refused before any fit
    meter, lines, status = search.meter, [], "complete"
    meter.expected = max(selection_cost(search, selector).seconds, 1e-9)
    checking = Meter(replace(budget, seconds=budget.seconds and budget.seconds / 2), watch, "check")
    try:
        selector(search)
        seconds = meter.seconds
        status = "partial" if search.partial else "budget" if meter.late else status
        if checked and not search.partial:
            checking.start += seconds
            checking.expected = check_cost(search, selector, baseline).seconds
            lines = check(search, selector.name, baseline, checking)
    except KeyboardInterrupt:
        if not search.stages:
            raise
        seconds, status = meter.seconds, "partial"
    chosen = search.chosen
    result = Selection(
        ids=subject.names[chosen] if hasattr(subject, "names") else chosen,
        indices=chosen,
        stages=np.array(list(search.stages.values()), str),
        selector=selector.name,
        k=search.k,
        pool=search.n,
        status=status,
        fits=meter.fits,
        check_fits=checking.fits,
        seconds=seconds,
        check=[asdict(line) for line in lines],
        about={"seed": seed},
        notes=search.notes,
    )
    if search.copies:
        result.extra = {
            "copies": search.copies.count[chosen],
            "conflict": search.copies.conflict[chosen],
        }
    if isinstance(subject, Problem) and split:
        _describe(result, subject, split, search)
    return result


def expected(
    subject: Problem | Game,
    selector: Choice,
    k: float,
    budget: Budget,
    checked: bool,
    baseline: Any,
) -> Cost:
    """The fits and modelled core-seconds of `select`, its check included. Nothing is fitted."""
    search, _ = _prepared(subject, k, Meter(budget), 0, checked)
    own = selection_cost(search, selector)
    more = check_cost(search, selector, baseline) if checked else Cost(0, 0)
    return Cost(own.fits + more.fits, own.seconds + more.seconds)


def paper_game(spec: Mapping[str, Any], k: float) -> Game:
    """`game=`. An instance that is built for one k takes the run's k, if that is a count."""
    whole = "k" in spec and isinstance(k, int)
    return catalog.choose("game", spec, **({"k": k} if whole else {}))()


def size_for(subject: Problem | Game, k: float) -> int:
    if isinstance(subject, ClosedFormGame) and subject.k and isinstance(k, float) and 0 < k <= 1:
        return subject.k
    return count_of(k, len(subject.data.pool) if isinstance(subject, Problem) else subject.n)


def _prepared(
    subject: Problem | Game, k: float, meter: Meter, seed: int, checked: bool
) -> tuple[Search, Split | None]:
    k, split = size_for(subject, k), None
    if isinstance(subject, Problem):
        # Kept with the problem, so that stating a run's cost and running it prepare it once.
        done = vars(subject).setdefault("_held_out", {})
        if (k, checked) not in done:
            split = hold_out(subject.data, k, checked)
            if crowds_out(subject.data, k, checked):
                split = Split(subject.data, np.arange(len(subject.data.pool)))
            whole = split.data is subject.data
            done[k, checked] = subject if whole else replace(subject, data=split.data), split
        subject, split = done[k, checked]
    return Search(subject, k, np.random.default_rng(seed), meter), split


def _with_values(selector: Choice, subject: Problem | Game, split: Split | None) -> Choice:
    """An earlier run's values, as one score for each row that can be chosen."""
    values = selector.options.get("values")
    if values is None:
        return selector
    data = subject.data if isinstance(subject, Problem) else None
    if isinstance(values, Valuation):
        values = _by_id(values, data, subject)
    elif data and np.shape(values) == data.listed_ids.shape:
        values = np.asarray(values)[data.positions]
    if split and data:
        if np.shape(values) != (len(data.pool),):
            raise InputError(f"values must hold one number for each of {len(data.pool):,} rows.")
        values = np.asarray(values)[split.kept]
    return replace(selector, options=selector.options | {"values": values})


def _by_id(earlier: Valuation, data: Dataset | None, subject: Any) -> Floats:
    ids = data.ids if data else getattr(subject, "names", np.arange(subject.n))
    if data and data.groups is not None and len(earlier.ids) != len(data.listed_ids):
        ids = data.groups  # that run valued sources, so a row has its source's value
    known = dict(zip(earlier.ids.astype(str).tolist(), earlier.values.tolist(), strict=True))
    for missing in (name for name in ids.astype(str).tolist() if name not in known):
        raise InputError(
            f"selector.values has no value for the row {missing!r}: use the same data settings as "
            "the run that made them."
        )
    return np.array([known[name] for name in ids.astype(str).tolist()])


def _describe(result: Selection, problem: Problem, split: Split, search: Search) -> None:
    """Turn positions in the searched pool into the user's own rows, and say what was held out."""
    data, rows = problem.data, split.kept[search.chosen]
    result.dataset, result.ids, result.indices = data, data.ids[rows], data.positions[rows]
    result.extra = {"label": data.labels[rows]} | result.extra
    for name in ("groups", "flipped"):
        if (column := getattr(data, name)) is not None:
            result.extra[name.removesuffix("s")] = column[rows]
    result.about |= problem.about
    result.pool = len(data.pool)
    result.notes[:0] = data.notes
    result.held_out = {role: data.ids[held].tolist() for role, held in split.held.items()}
    if split.held:
        counts = " and ".join(f"{len(v):,} {ROLES[role]} rows" for role, v in split.held.items())
        result.notes.append(f"{counts} were held out of the pool, so they could not be chosen.")
    if split.from_valid is not None:
        result.held_out["test, by position among the validation rows"] = split.from_valid.tolist()
        result.notes.append(
            f"No test rows were given, so {len(split.from_valid):,} validation rows were set aside."
        )
    if search.copies:
        _describe_copies(result, split.data, search.copies)


def _describe_copies(result: Selection, data: Dataset, copies: Copies) -> None:
    """The clusters of copies to look at first: disputed ones, then large ones."""
    leader, conflict = copies.leader, copies.conflict
    size = np.bincount(leader, minlength=len(leader))
    if size.max() < 2:
        return
    disputed = len(np.unique(leader[conflict]))
    result.notes.append(
        f"{(size == 0).sum():,} rows are copies of others"
        + (f", and {disputed:,} clusters of copies disagree on the label." if disputed else ".")
    )
    first = np.flatnonzero(size > 1)
    first = first[np.lexsort((-size[first], ~conflict[first]))][:CLUSTERS_SHOWN]
    labels = [np.unique(data.labels[leader == row])[:5].astype(str) for row in first]
    result.duplicates = {
        "id": data.ids[first].tolist(),
        "rows": size[first].tolist(),
        "labels": [", ".join(own) for own in labels],
    }
