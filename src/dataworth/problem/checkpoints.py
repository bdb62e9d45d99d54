"""A problem's trained models, for the methods that read them and train nothing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dataworth.arrays import Floats
from dataworth.data.dataset import Rows
from dataworth.learners.checkpoints import sources
from dataworth.learners.network import Network
from dataworth.problem.problem import Problem
from dataworth.training.networks.shape import Shape

if TYPE_CHECKING:
    from torch import Tensor

    from dataworth.training.effects.margins import Margins


def count(problem: Problem) -> int:
    assert isinstance(problem.learner, Network)
    return len(sources(problem.learner.checkpoint))


def about(problem: Problem) -> dict[str, object]:
    """What a result that only read them says of its problem."""
    return problem.described({"checkpoints": count(problem)})


def named(problem: Problem) -> str:
    return "the checkpoint" if count(problem) == 1 else f"the {count(problem)} checkpoints"


def models(problem: Problem) -> Iterator["Margins"]:
    """One at a time, in evaluation mode and on the problem's device."""
    from dataworth.training.effects.margins import Margins

    assert isinstance(problem.learner, Network)
    pool, classes = problem.data.pool, problem.data.n_classes
    for model in problem.learner.trained_models(Shape.of(pool, classes), problem.config.seed):
        model = model.to(problem.device).float().eval()
        yield Margins(model, pool, classes, balanced=True).with_channels_last()


def outputs(problem: Problem, rows: Rows) -> Floats:
    """The models' mean (rows, classes) logits, or (rows, 1) numbers."""
    return np.asarray(np.mean([as_logits(x.outputs(rows), problem) for x in models(problem)], 0))


def as_logits(outputs: "Tensor", problem: Problem) -> Floats:
    """From (K, rows) outputs. Of two classes, the first's logit is 0."""
    table = outputs.T.double().cpu().numpy()
    return np.hstack([0 * table, table]) if problem.data.n_classes == 2 else table
