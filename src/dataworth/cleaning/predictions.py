"""Retrains the user's learner on changed rows, and keeps what each model predicts."""

import hashlib
from dataclasses import replace
from typing import cast

import numpy as np

from dataworth.arrays import Bools, Floats
from dataworth.budget import Ledger
from dataworth.cleaning.change import Change
from dataworth.data.dataset import Rows
from dataworth.errors import FitError
from dataworth.games import Subsets
from dataworth.games.piecewise import Piecewise
from dataworth.problem import Problem
from dataworth.problem.backend import learner_key
from dataworth.problem.fingerprints import of_rows
from dataworth.training.queries import Outputs


class Predictions:
    """Of models trained on a problem's pool, for the `scored` rows. No model is fitted twice."""

    def __init__(self, problem: Problem, scored: Rows, ledger: Ledger, needs: str) -> None:
        self.problem, self.scored, self.ledger, self.needs = problem, scored, ledger, needs
        self.known: dict[bytes, Floats] = {}
        self.games: dict[int, Piecewise] = {}

    def after(self, change: Change, seed: int = 0) -> Floats:
        """(K, m) outputs. `seed` counts on from the run's own."""
        key = hashlib.sha256(b"%d" % seed + change.keep.tobytes() + change.y.tobytes()).digest()
        if key not in self.known:
            pool = self.problem.data.pool
            if not np.array_equal(change.y[change.keep], pool.y[change.keep]):
                self.known[key] = self.of_rows(replace(pool, y=change.y)[change.keep], seed)
                return self.known[key]
            if seed not in self.games:
                self.games[seed] = self._game(self.problem, seed)
            self.known[key] = self._fit(self.games[seed], self.problem, change.keep)
        return self.known[key]

    def of_rows(self, rows: Rows, seed: int) -> Floats:
        """For any other training rows."""
        problem = self.problem.with_data(replace(self.problem.data, pool=rows))
        return self._fit(self._game(problem, seed), problem, np.ones(len(rows), bool))

    def _game(self, problem: Problem, seed: int) -> Piecewise:
        trainer, seed = problem.trainer, problem.config.seed + seed
        trainer = trainer if seed == problem.config.seed else trainer.reseeded(seed)
        game = Outputs([trainer], self.scored, self.needs)

        def identity() -> str:
            rows = of_rows(problem.data.pool, self.scored)
            return repr(("outputs", rows, self.needs, learner_key(problem.learner), seed))

        return cast(Piecewise, problem.backend.wrap(game, identity))

    def _fit(self, game: Piecewise, problem: Problem, keep: Bools) -> Floats:
        subset = problem.trainer.counted(Subsets.from_masks(keep[None]))
        (outputs,) = game.stream(subset, [np.arange(1)])
        self.ledger.charge(1, float(problem.trainer.cost(subset.sizes, len(self.scored))[0]))
        if not np.isfinite(outputs).all():
            raise FitError("The learner's predictions are not finite: check its options.")
        return outputs.reshape(-1, len(self.scored))
