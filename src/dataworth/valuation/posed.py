"""For scorers that read the rows themselves, and do not only ask for utilities."""

from dataclasses import dataclass, field
from typing import Any

from dataworth.arrays import Array
from dataworth.errors import InputError
from dataworth.games import Game, Subsets
from dataworth.training.problem import Problem
from dataworth.budget import Metered
from dataworth.valuation.estimate import Estimate


class Posed(Game):
    """A problem's game with the problem in reach. No trainer is prepared unless it is played."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n = problem, len(problem.data.pool)

    def evaluate(self, subsets: Subsets) -> Array:
        return self.problem.game(subsets)


def problem_of(game: Metered) -> Problem:
    if not isinstance(game.inner, Posed):
        raise InputError("This method reads the rows themselves: give it data, and not a game.")
    return game.inner.problem


@dataclass(frozen=True)
class Findings(Estimate):
    """An estimate with more to say: further columns for the rows, and facts for the summary."""

    columns: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
