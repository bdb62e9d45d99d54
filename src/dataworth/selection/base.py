"""What a selector works with, and where it puts its choices."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.dataset import Rows
from dataworth.data.duplicates import Copies
from dataworth.data.matrices import flat
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.games.coverage import LISTED
from dataworth.games.closed_form import Known, Runs
from dataworth.selection.meter import Meter, cost_of
from dataworth.training.problem import Problem


@dataclass(eq=False)
class Search:
    """A selector adds to `stages` as it goes, so an interrupted one still leaves what it has."""

    subject: Problem | Game
    k: int
    rng: np.random.Generator
    meter: Meter
    stages: dict[int, str] = field(default_factory=dict)  # each chosen row's stage, in order
    notes: list[str] = field(default_factory=list)
    copies: Copies | None = None  # from the selectors that look for them
    partial: bool = False  # Ctrl-C cut the scores short

    @property
    def problem(self) -> Problem | None:
        return self.subject if isinstance(self.subject, Problem) else None

    @property
    def known(self) -> Known | None:
        return self.subject if isinstance(self.subject, Known) else None

    @cached_property
    def game(self) -> Game:
        """The user's own metric on the validation rows."""
        subject = self.subject
        return self.meter.counting(subject.game if isinstance(subject, Problem) else subject)

    @property
    def n(self) -> int:
        return len(self.subject.data.pool) if isinstance(self.subject, Problem) else self.subject.n

    @cached_property
    def rows(self) -> Rows | None:
        """Flat features and classes, if there are features. Without classes, all have class 0."""
        if self.problem:
            data = self.problem.data
            return Rows(flat(data.pool.X), data.pool.y if data.n_classes else np.zeros(self.n, int))
        points, labels = self.known.points() if self.known else None, self.game.labels
        if points is None:
            return None
        return Rows(points, np.zeros(self.n, int) if labels is None else labels)

    @property
    def chosen(self) -> Ints:
        return np.fromiter(self.stages, np.int64, len(self.stages))

    @property
    def room(self) -> int:
        return self.k - len(self.stages)

    def add(self, rows: Array, stage: str, size: int | None = None) -> None:
        """Choose those of `rows` that are new, until `size` or k rows are chosen."""
        for row in rows.tolist():
            if len(self.stages) < (size or self.k):
                self.stages.setdefault(row, stage)

    def open(self, chosen: Ints | None = None) -> Runs:
        """The players outside `chosen`, which is by default the choice so far."""
        chosen = self.chosen if chosen is None else chosen
        if self.known:
            return self.known.runs(chosen)
        return Runs.each(np.delete(np.arange(self.n), chosen))

    def everyone(self, who: str) -> Ints:
        if self.n > LISTED and self.known:
            raise InputError(
                f"{who} lists every player, and this game has {self.n:,}: give a smaller k."
            )
        return np.arange(self.n)

    def extended(self, game: Game, base: Ints, candidates: Ints) -> Floats:
        """v(base + [i]) for each candidate, or minus infinity if time ran out before its turn."""
        utilities = np.full(len(candidates), -math.inf)
        batch = self.meter.batch(cost_of(game, len(base) + 1), len(base))
        order = np.arange(len(candidates))
        if len(candidates) > batch:
            self.rng.shuffle(order)
        for start in range(0, len(candidates), batch):
            places = order[start : start + batch]
            utilities[places] = game.extended(base, candidates[places])
            if self.meter.late:
                break
        return utilities


def top(runs: Runs, scores: Floats, k: int, rng: np.random.Generator) -> Ints:
    """The k players of highest score, best first, with ties broken uniformly."""
    scale = np.abs(scores[np.isfinite(scores)]).max(initial=0) or 1
    level = np.round(np.nan_to_num(scores / scale, nan=-9, neginf=-9), 12)  # rounding makes no rank
    order = np.argsort(-level, kind="stable")
    if not k or not len(order):
        return np.zeros(0, np.int64)
    last = level[order[min(int(np.cumsum(runs.counts[order]).searchsorted(k)), len(order) - 1)]]
    above = runs[order[level[order] > last]]
    firsts = np.repeat(above.starts - np.cumsum(above.counts) + above.counts, above.counts)
    tied = runs[level == last].draw(k - len(firsts), rng)
    return np.concatenate([firsts + np.arange(len(firsts)), tied])
