"""A problem's trained models, for the methods that read them and train nothing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from dataworth.arrays import Floats
from dataworth.budget import Cost
from dataworth.data.dataset import Rows
from dataworth.learners.checkpoints import sources
from dataworth.learners.network import Network
from dataworth.problem.problem import Problem
from dataworth.training.networks.shape import Shape

if TYPE_CHECKING:
    from torch import Tensor

    from dataworth.training.effects.margins import Margins
    from dataworth.training.networks.fine_tuning import FineTuner


def count(problem: Problem) -> int:
    assert isinstance(problem.learner, Network)
    return len(sources(problem.learner.checkpoint))


def about(problem: Problem) -> dict[str, object]:
    """What a result that only read them says of its problem."""
    return problem.described({"checkpoints": count(problem)})


def named(problem: Problem) -> str:
    if problem.learner.fine_tunes:
        rows, epochs = _fine_tuner(problem).warmup_plan
        length = f"{epochs} epoch{'s' * (epochs > 1)} on {rows:,} rows"
        return f"the model after a warm-up of {length}" if rows else "the model as it is"
    return "the checkpoint" if count(problem) == 1 else f"the {count(problem)} checkpoints"


def models(problem: Problem) -> Iterator["Margins"]:
    """One at a time, in evaluation mode and on the problem's device."""
    from dataworth.training.effects.margins import Margins

    assert isinstance(problem.learner, Network)
    pool, classes = problem.data.pool, problem.data.n_classes
    if problem.learner.fine_tunes:
        yield _fine_tuner(problem).reader
        return
    for model in problem.learner.trained_models(Shape.of(pool, classes), problem.config.seed):
        model = model.to(problem.device).float().eval()
        yield Margins(model, pool, classes, balanced=True).with_channels_last()


def cost(problem: Problem, rows: int, gradients: bool = True) -> Cost | None:
    """Of a warm-up and of reading so many rows. Of given checkpoints it is not modelled."""
    if not problem.learner.fine_tunes:
        return None
    return Cost(warmups(problem), _fine_tuner(problem).reading_cost(rows, gradients))


def reads_cosines(problem: Problem) -> bool:
    """Whether its rows are responses, whose gradients' sizes mislead: see `effects.cosines`."""
    return problem.learner.fine_tunes and not problem.data.has_labels


def warmups(problem: Problem) -> int:
    """The fits that go into the models."""
    return int(problem.learner.fine_tunes and _fine_tuner(problem).warmup_plan[0] > 0)


def _fine_tuner(problem: Problem) -> "FineTuner":
    return cast("FineTuner", problem.trainer)


def outputs(problem: Problem, rows: Rows) -> Floats:
    """The models' mean (rows, classes) logits, or (rows, 1) numbers."""
    return np.asarray(np.mean([as_logits(x.outputs(rows), problem) for x in models(problem)], 0))


def as_logits(outputs: "Tensor", problem: Problem) -> Floats:
    """From (K, rows) outputs. Of two classes, the first's logit is 0."""
    table = outputs.T.double().cpu().numpy()
    return np.hstack([0 * table, table]) if problem.data.n_classes == 2 else table
