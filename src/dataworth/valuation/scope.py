"""What each scorer needs, and how many rows it takes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from dataworth import catalog
from dataworth.arrays import Array
from dataworth.errors import InputError
from dataworth.training.problem import Problem

Options = Mapping[str, Any]
Scorer = TypeVar("Scorer")


@dataclass(frozen=True)
class Scope:
    """A decorator, by which a scorer states what it needs and what it will ask for.

    `reads` is "game" for utilities alone, which lets folds be valued one by one; "whole" for a
    scorer that must have the game in one piece; and "rows" for one that reads the data.
    """

    most: float = math.inf  # players
    reads: Literal["game", "whole", "rows"] = "game"
    additive: bool = True  # a source is worth the sum of its rows; otherwise their mean
    needs: str = ""
    suits: Callable[[Problem], bool] = lambda _: True
    # Given n and the options: the sizes of its subsets (None for those of the Shapley estimator),
    # and its fits if their number is fixed (NaN if that cannot be told before the run).
    sizes: Callable[[int, Options], Array | None] = lambda n, _: np.array([n // 2 + 1])
    fits: Callable[[int, Options], float | None] = lambda n, _: None

    def __call__(self, scorer: Scorer) -> Scorer:
        vars(scorer)["scope"] = self
        return scorer


def scope_of(method: catalog.Choice) -> Scope:
    return getattr(method.target, "scope", Scope())


def check_scope(method: catalog.Choice, problem: Problem | None, players: int, rows: int) -> None:
    """Refuse a scorer that does not suit, and name those that do. A bare game has no problem."""
    if objection := _objection(scope_of(method), problem, players, rows):
        others = [
            name
            for name in catalog.names("method")
            if name not in ("auto", "random")
            and not _objection(scope_of(catalog.choose("method", name)), problem, players, rows)
        ]
        fix = f"use {', '.join(others)}" if others else "value a sample of the rows"
        if players > scope_of(method).most and problem and "knn_shapley" in others:
            fix = f"knn_shapley scales best; {fix}"
        raise InputError(f"method={method.name} {objection}: {fix}.")


def _objection(scope: Scope, problem: Problem | None, players: int, rows: int) -> str | None:
    if problem is None and scope.reads == "rows":
        return "reads the rows themselves, which a game does not show"
    if problem is not None and not scope.suits(problem):
        return f"needs {scope.needs}, not {problem.data.task} by learner={problem.learner_name}"
    count = rows if scope.reads == "rows" else players
    return f"takes up to {scope.most:,} rows, not {count:,}" if count > scope.most else None
