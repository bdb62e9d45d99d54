"""A job's three stages: a request of checked settings, a plan, and its run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from dataworth.budget import Budget, Cost, Watcher
from dataworth.catalog import Spec
from dataworth.errors import first_line
from dataworth.games import Game
from dataworth.problem import Problem
from dataworth.results.base import Result


@dataclass(frozen=True)
class Runtime:
    """What a running job tells of its progress, and gives its answer to before any check."""

    watch: Watcher | None = None
    keep: Callable[[Result], None] = lambda _: None


@dataclass(frozen=True)
class Plan:
    """A job that nothing refuses any more, and whose `auto` choices are settled."""

    title: str
    run: Callable[[Runtime], Result]
    cost: Callable[[], Cost | None] = lambda: None  # worked out only where it is shown
    notes: list[str] = field(default_factory=list)
    settled: Spec | None = None  # a choice that a resumed run must keep, whatever its budget
    inputs: dict[str, str] = field(default_factory=dict)  # digests of what it read besides the data


class Request(ABC):
    """A command's settings, checked before any data is read."""

    budget: Budget
    needs_targets: ClassVar[bool] = True

    @abstractmethod
    def plan(self, subject: Problem | Game) -> Plan:
        """Every refusal comes from here, before any training."""

    def resumed(self, settled: Spec) -> Self:
        return self


@contextmanager
def checking(result: Result) -> Iterator[None]:
    """A check that fails or is interrupted must not cost the answer."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        result.stopped_by = interrupt
        result.notes.append("The check was interrupted.")
    except Exception as error:  # the user's learner, on rows or subsets that it had not met
        result.stopped_by = error
        result.notes.append(f"The check failed ({first_line(error)}).")


Settings = dict[str, Any]  # a command's, as in conf/
