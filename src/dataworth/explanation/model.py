"""The user's model, as far as some queries show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from dataworth.arrays import Floats, Ints
from dataworth.budget import Ledger
from dataworth.data.dataset import Rows
from dataworth.games import Subsets
from dataworth.games.piecewise import Piecewise
from dataworth.problem import Problem, checkpoints


@dataclass(frozen=True, eq=False)
class Model:
    """The learner of `problem`, trained on subsets of `members` and asked about `queries`."""

    problem: Problem
    members: Ints  # positions in the pool
    queries: Rows

    @property
    def n(self) -> int:
        return len(self.problem.data.pool)

    @property
    def classes(self) -> int:
        return self.problem.data.n_classes

    def cost(self, size: float) -> float:
        """Modelled core-seconds of a fit on this many rows."""
        each = self.problem.trainer.cost(np.array([max(int(size), 1)]), len(self.queries))
        return float(each[0]) * self.problem.config.repeats

    def can_train(self, rows: Ints) -> bool:
        y = self.problem.data.pool.y[rows]
        return bool(len(y) and (not self.classes or np.ptp(y)))

    @cached_property
    def game(self) -> Piecewise:
        from dataworth.training.queries import Outputs

        problem = self.problem
        game = Outputs(problem.repeated(problem.trainer), self.queries)
        return problem.on_backend(game, "outputs")

    def predicted(self, ledger: Ledger) -> Floats:
        """(queries, classes or 1) outputs of the checkpoints, or of a model of all members."""
        if self.problem.learner.has_checkpoint:
            return checkpoints.outputs(self.problem, self.queries)
        return self.outputs([self.members], ledger)[0]

    def outputs(self, lists: Sequence[Ints], ledger: Ledger) -> Floats:
        """(B, queries, classes) logits of each subset's model, or (B, queries, 1) numbers."""
        subsets, m = Subsets.from_lists(lists, self.n), len(self.queries)
        outputs = np.zeros((len(subsets), self.classes or 1, m))
        pieces = self.game.pieces(subsets)
        for piece, flat in zip(pieces, self.game.stream(subsets, pieces), strict=True):
            # Of two classes, the first's logit stays 0.
            outputs[piece, int(self.classes == 2) :] = flat.reshape(len(piece), -1, m)
            ledger.charge(len(piece), len(piece) * self.cost(subsets.sizes[piece].mean()))
        return outputs.transpose(0, 2, 1)


def predictions(outputs: Floats) -> Floats:
    """Class numbers, or numbers, from (..., classes or 1) outputs."""
    return outputs.argmax(-1) if outputs.shape[-1] > 1 else outputs[..., 0]


def margins(outputs: Floats, y: Floats) -> Floats:
    """The log-odds of the classes `y`, from (..., len(y), classes) outputs. Or the numbers."""
    if outputs.shape[-1] == 1:
        return outputs[..., 0]
    own = np.arange(outputs.shape[-1]) == np.asarray(y)[..., None]
    return (outputs * own).sum(-1) - logsumexp(np.where(own, -np.inf, outputs), axis=-1)
