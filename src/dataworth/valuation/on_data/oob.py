"""Data-OOB (Kwon and Zou): how well a row is predicted by the bagged models that never saw it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.budget import Ledger
from dataworth.data.splits import bootstrap
from dataworth.errors import InputError
from dataworth.games import Subsets
from dataworth.problem import Problem
from dataworth.valuation.base import DataScorer, Meaning
from dataworth.valuation.estimate import Estimate, Estimates

if TYPE_CHECKING:
    from dataworth.training.contract import Predictor, SubsetTrainer

MIN_BAGS = 50  # a row is in all of these with a chance of 1e-10
SETTLED_BAGS = 200


@dataclass(frozen=True)
class OutOfBag(DataScorer):
    """The score is accuracy (with `soft`, the label's probability), or minus the squared error."""

    soft: bool
    name = "oob"
    max_players = 1_000_000
    scale = "rating"
    additive = needs_validation = False
    takes_weights = True  # in the bags' fits. A row's score is about that row alone

    def meaning(self, problem: Problem) -> Meaning:
        metric = "label probability" if self.soft else "accuracy"
        return Meaning(
            problem.learner_name, metric if problem.data.n_classes else "mse", self.scale
        )

    def estimates(self, problem: Problem, ledger: Ledger, rng: np.random.Generator) -> Estimates:
        trainer, n = problem.trainer, len(problem.data.pool)
        needs = "probabilities" if self.soft else "labels"
        predict = trainer.predictor(trainer.inputs(trainer.pool), needs)
        cost = float(trainer.cost(np.array([n]), n)[0])
        ledger.require(MIN_BAGS, self.name)
        if ledger.left(cost) < MIN_BAGS:
            ledger.commit(MIN_BAGS, (MIN_BAGS + 0.5) * cost)
        seen, total, squares = np.zeros((3, n))
        while (
            count := int(
                min(ledger.sampling_batch(cost, n), ledger.left(cost), max(1000, ledger.fits))
            )
        ) > 0:
            bags = Subsets.from_lists(bootstrap(problem.data, count, rng), n)
            out = np.ones((count, n), bool)
            out[np.arange(count).repeat(bags.sizes), bags.rows] = False
            scores = row_scores(trainer, predict, bags, self.soft) * out
            seen += out.sum(0)
            total += scores.sum(0)
            squares += np.einsum("bn,bn->n", scores, scores)
            ledger.charge(count, count * cost)
            with np.errstate(divide="ignore", invalid="ignore"):
                variance = np.maximum(squares - total**2 / seen, 0) / (seen - 1)
                estimate = Estimate(
                    total / seen, np.sqrt(variance / seen), False, ledger.fits >= SETTLED_BAGS
                )
            yield estimate


def row_scores(trainer: "SubsetTrainer", predict: "Predictor", bags: Subsets, soft: bool) -> Floats:
    """(bags, n) scores of each bag's model on each row of the pool."""
    import torch

    y, classes, bags = trainer.pool.y, trainer.classes, trainer.counted(bags)
    if not bags.sizes.all():
        raise InputError("method=oob drew only rows of weight 0: drop those rows.")
    scores, trained = np.empty((len(bags), len(y))), np.arange(len(bags))
    if classes:
        held = bags.counts(y, classes) > 0
        lone = held.sum(1) == 1  # such a bag predicts its class
        scores[lone], trained = held[lone][:, y], np.flatnonzero(~lone)
    truth = torch.tensor(y, device=trainer.device)

    def score(outputs: torch.Tensor, which: Ints) -> torch.Tensor:
        if not classes:
            return -(outputs[:, 0] - truth).square()
        if classes == 2:
            margins = outputs[:, 0]
            return (margins * (2 * truth - 1)).sigmoid() if soft else (margins > 0) == truth.bool()
        lacking = torch.as_tensor(~held[which], device=outputs.device)[..., None]
        outputs = outputs.masked_fill(lacking, -torch.inf)
        if soft:
            return outputs.softmax(1).gather(1, truth.expand(len(outputs), 1, -1))[:, 0]
        return outputs.mT.argmax(2) == truth

    def of_chunk(chunk: Ints, tiles: Iterable[torch.Tensor]) -> Floats:
        found, done = [], 0
        for outputs in tiles:
            found.append(score(outputs, chunk[done : done + len(outputs)]))
            done += len(outputs)
        return torch.cat(found).cpu().numpy()

    if len(trained):
        chunks = [trained[chunk] for chunk in trainer.chunks(bags.sizes[trained])]
        scores[np.concatenate(chunks)] = np.concatenate(
            trainer.run(predict, of_chunk, bags, chunks)
        )
    return scores
