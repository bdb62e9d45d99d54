"""What each scorer needs, and how many rows it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from dataworth import catalog
from dataworth.errors import InputError
from dataworth.learners.linear import Logistic, Ridge
from dataworth.learners.network import Network
from dataworth.training.problem import Problem


@dataclass(frozen=True)
class Scope:
    """`reads` is "game" for utilities alone, which lets folds be valued one by one; "whole" for a
    scorer that must have the game in one piece; and "rows" for one that reads the data."""

    most: float  # players
    reads: Literal["game", "whole", "rows"] = "game"
    additive: bool = True  # a source is worth the sum of its rows; otherwise their mean
    needs: str = ""
    suits: Callable[[Problem], bool] = lambda _: True


def _has_gradients(problem: Problem) -> bool:
    return isinstance(problem.learner, Logistic | Ridge | Network)


SCOPES = {
    "shapley": Scope(100_000),
    "banzhaf": Scope(100_000),
    "beta": Scope(100_000),
    "loo": Scope(50_000),
    "permutation": Scope(20_000),
    "tmc": Scope(50_000),
    "datamodel": Scope(50_000),
    "distributional": Scope(1_000_000, "whole"),
    "random": Scope(float("inf"), "whole"),
    "knn_shapley": Scope(5_000_000, "rows"),
    "influence": Scope(2_000_000, "rows", True, "a linear learner or a network", _has_gradients),
    "oob": Scope(1_000_000, "rows", False),
    "mislabel": Scope(1_000_000, "rows", False, "classes", lambda p: bool(p.data.n_classes)),
}


def scope_of(method: catalog.Choice) -> Scope:
    """A user's own scorer gets a game of any size."""
    ours = method.target.__module__.startswith("dataworth.")
    return SCOPES.get(method.name if ours else "", Scope(float("inf")))


def check_scope(method: catalog.Choice, problem: Problem | None, players: int, rows: int) -> None:
    """Refuse a scorer that does not suit, and name those that do. A bare game has no problem."""
    if objection := _objection(scope_of(method), problem, players, rows):
        others = [
            name
            for name, scope in SCOPES.items()
            if name != "random" and not _objection(scope, problem, players, rows)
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
