"""Influence functions (Koh and Liang): leave-one-out to first order, from one fit.

A row's value is how much the validation loss would rise without it: the product of the two
gradients through the inverse Hessian. That is exact for the linear learners. A network is taken
as a linear model on its last hidden layer. A checkpoint is read in all its layers, with no fit.
"""

from dataclasses import dataclass

import numpy as np

from dataworth.budget import Ledger
from dataworth.data.blocks import BLOCKS
from dataworth.learners.network import Network
from dataworth.problem import Problem, checkpoints
from dataworth.settings import Positive
from dataworth.valuation.base import DataScorer, Meaning, Subject
from dataworth.valuation.deviations import Deviations
from dataworth.valuation.estimate import Estimate, Estimates

BY_OTHER_ROWS = (
    "No validation rows were given, so each row was judged by the other training rows, wrong ones "
    "too: give clean rows as data.valid_path, or valid= in Python."
)


@dataclass(frozen=True)
class Influence(DataScorer):
    """`damping` is the penalty on a network's last layer, or on a checkpoint's kernel."""

    damping: Positive
    name = "influence"
    max_players = 2_000_000
    approximate = takes_weights = True
    needs_labels = False

    def requirement(self, problem: Problem) -> str | None:
        if self.trains(problem) and not problem.data.has_labels:
            return "labels or a checkpoint"
        return None if isinstance(problem.learner, Network) else "a linear learner or a network"

    def meaning(self, problem: Problem) -> Meaning:
        data = problem.data
        loss = "log_loss" if data.n_classes else "r2" if data.has_labels else "loss"
        # A checkpoint's values have no errors, so none is counted as below zero.
        return Meaning(problem.learner_name, loss, self.scale if self.trains(problem) else "rating")

    def trains(self, problem: Problem) -> bool:
        return not problem.learner.has_checkpoint

    def notes(self, subject: Subject) -> list[str]:
        if (problem := subject.problem) is None or self.trains(problem):
            return super().notes(subject)
        return [BY_OTHER_ROWS] if problem.data.valid is None else []

    def estimates(self, problem: Problem, ledger: Ledger, rng: np.random.Generator) -> Estimates:
        read = self._of_fits if self.trains(problem) else self._of_checkpoints
        return read(problem, ledger)

    def _of_checkpoints(self, problem: Problem, ledger: Ledger) -> Estimates:
        from dataworth.training.effects.checkpoint import CheckpointReader

        data, count = problem.data, checkpoints.count(problem)
        values, scored = np.zeros(len(data.pool)), data.valid and data.valid.counted()
        ledger.commit(np.inf, count * len(values))
        for model in checkpoints.models(problem):
            reader = CheckpointReader(model, self.damping, problem.config.seed)
            for rows, effects in reader.on_loss(scored or None):
                values[rows] += effects / count
                ledger.charge(0, len(rows))
                yield None
        if not data.n_classes:
            values /= (scored or data.pool).y.var() or 1
        note = (
            "A value is how much the row lowers the loss, to first order, by the gradients of "
            f"{checkpoints.named(problem)}. Go by order and sign: sizes are rough, and have no "
            "standard error."
        )
        yield Estimate(values, np.full(len(values), np.nan), complete=True, note=note)

    def _of_fits(self, problem: Problem, ledger: Ledger) -> Estimates:
        from dataworth.training.effects.influence import influences

        lines, folds = np.zeros((1 + BLOCKS, len(problem.data.pool))), problem.validation_folds
        ledger.commit(len(folds), np.inf)
        for fold in folds:
            lines[:, fold.members] += influences(fold.trainer, fold.scored, self.damping)
            ledger.charge(1, 0.0)
            yield None
        loss = "log-loss" if problem.data.n_classes else "squared error, over its variance,"
        note = f"A value is the rise in validation {loss} without the row, to first order."
        yield Estimate.without_error(
            lines[0] / len(folds), note, Deviations.exact(lines[1:] / len(folds))
        )
