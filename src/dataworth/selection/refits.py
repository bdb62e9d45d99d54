"""Fits that judge a choice: under training seeds, and on rows, that played no part in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Cost, Ledger
from dataworth.data.blocks import BLOCKS
from dataworth.games import Game
from dataworth.problem import Problem
from dataworth.selection.embedding import Embedding

MAX_SEEDS = 5
FRESH = 1  # keeps these seeds and draws apart from those of the search


@dataclass(frozen=True)
class Runs:
    """Of B trainings. A line of `deviations` says how other scored rows would move its score."""

    scores: Floats  # (B,)
    deviations: Floats  # (B, BLOCKS), whose squares add up to a variance
    valid: Floats  # (B,) on the validation rows, or NaN

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*((p.scores, p.deviations, p.valid) for p in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def variance(self) -> float:
        """Between the trainings, or 0 for one."""
        return float(self.scores.var(ddof=1)) if len(self) > 1 else 0.0


@dataclass(frozen=True)
class Refits:
    """Scores on the test rows, or failing those on whatever defines the utility."""

    subject: Problem | Game
    stream: int = FRESH  # refits of another stream have other seeds

    @property
    def role(self) -> Literal["test", "valid"]:
        data = self.subject.data if isinstance(self.subject, Problem | Embedding) else None
        return "test" if data and data.test else "valid"

    @cached_property
    def seeds(self) -> list[int]:
        """Fresh training seeds. One will do where there is no randomness."""
        problem = self.subject
        if not isinstance(problem, Problem) or not (problem.data.test or problem.data.valid):
            return [0]
        sequence = np.random.SeedSequence([problem.config.seed, self.stream])
        seeds: list[int] = (sequence.generate_state(MAX_SEEDS) >> 1).tolist()
        return seeds[:1] if problem.trainer.reseeded(seeds[0]) is problem.trainer else seeds

    @cached_property
    def first_game(self) -> Game:
        """The others are not kept, as each may hold the weights of a large model."""
        return self._game(self.seeds[0])

    def _game(self, seed: int) -> Game:
        subject = self.subject
        if not isinstance(subject, Problem):
            return subject.checking_game if isinstance(subject, Embedding) else subject
        from dataworth.training.checking import Checking

        data, trainer = subject.data, subject.trainer.reseeded(seed)
        if (scored := data.test or data.valid) is None:
            return subject.resampling_game
        game = Checking(trainer, scored, data.valid if data.test else None, subject.metric)
        return subject.on_backend(game, "check", seed)

    def cost(self, size: int, count: int = 1, seeds: int = 1) -> Cost:
        """Of `count` subsets of this size, shared out among so many seeds."""
        game = self.first_game
        if isinstance(self.subject, Problem) and not (
            self.role == "test" or self.subject.data.valid
        ):
            game = self.subject.game  # the resampling game states only the cost of its blocks
        return Cost(count, count * game.cost_of(size) + seeds * game.overhead * size / game.n)

    def __call__(self, subsets: Sequence[Ints], ledger: Ledger, seed: int = 0) -> Runs:
        """`seed` counts among the fresh ones. The subsets all have one size."""
        seed, size = seed % len(self.seeds), len(subsets[0])
        game = self._game(self.seeds[seed]) if seed else self.first_game
        step, tables = ledger.search_batch(game.cost_of(size), size), []
        for batch in (subsets[start : start + step] for start in range(0, len(subsets), step)):
            tables.append(game(batch).reshape(len(batch), -1))
            ledger.charge(len(batch), self.cost(size, len(batch)).work)
        table = np.full((len(subsets), 2 + BLOCKS), np.nan)
        table[:, : tables[0].shape[1]] = np.concatenate(tables)
        valid = table[:, -1 if self.role == "test" else 0]
        return Runs(table[:, 0], np.nan_to_num(table[:, 1:-1]), valid)
