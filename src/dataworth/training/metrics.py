"""Metrics of many models at once. Higher is better, so losses are negated.

Outputs are (B, K, m): B models on m rows. K is 1 for regression and for two classes, where the
output is the second class's logit, and otherwise the number of classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dataworth.data.dataset import Task


@dataclass(frozen=True, eq=False)
class Targets:
    """The (m,) true targets, with what metrics derive from them."""

    y: Tensor
    classes: int

    @cached_property
    def indicator(self) -> Tensor:
        """(classes, m)"""
        return one_hot(self.y, self.classes).T.float().contiguous()

    @cached_property
    def support(self) -> Tensor:
        return self.indicator.sum(1).double()


@dataclass(frozen=True)
class Metric:
    score: Callable[[Tensor, Targets], Tensor]
    task: Task
    needs: str  # labels, scores or probabilities


def _metric(
    task: Task, needs: str = "labels"
) -> Callable[[Callable[[Tensor, Targets], Tensor]], Metric]:
    return lambda score: Metric(score, task, needs)


def _tallies(outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Per class, (B, classes) each: the rows predicted rightly, and the rows predicted."""
    if outputs.shape[1] == 1:
        said = torch.gt(outputs[:, 0], 0, out=torch.empty_like(outputs[:, 0])).float()
        called, right = said.sum(1).double(), (said @ targets.indicator[1]).double()
        hits = torch.stack([targets.support[0] - (called - right), right], 1)
        return hits, torch.stack([len(targets.y) - called, called], 1)
    # `max` with indices is slow on a CPU. The first class that attains the maximum is found by
    # weighting the ties, in operations that vectorise.
    tied = torch.eq(outputs, outputs.amax(1, keepdim=True), out=torch.empty_like(outputs))
    countdown = torch.arange(targets.classes, 0, -1, device=outputs.device, dtype=outputs.dtype)
    choice = targets.classes - tied.mul_(countdown[:, None]).amax(1).long()  # (B, m)
    right = (choice == targets.y).float()
    called = right.new_zeros(len(outputs), targets.classes).scatter_add_(
        1, choice, torch.ones_like(right)
    )
    return (right @ targets.indicator.T).double(), called.double()


@_metric("classification")
def accuracy(outputs: Tensor, targets: Targets) -> Tensor:
    return _tallies(outputs, targets)[0].sum(1) / len(targets.y)


@_metric("classification")
def balanced_accuracy(outputs: Tensor, targets: Targets) -> Tensor:
    """Mean recall over the classes that the scored rows hold."""
    return (_tallies(outputs, targets)[0] / targets.support)[:, targets.support > 0].mean(1)


@_metric("classification")
def f1(outputs: Tensor, targets: Targets) -> Tensor:
    """Of the second class if there are two, else the mean over classes held or predicted."""
    hits, called = _tallies(outputs, targets)
    scores = 2 * hits / (called + targets.support)  # NaN for a class neither held nor predicted
    return scores[:, 1].nan_to_num() if targets.classes == 2 else scores.nanmean(1)


@_metric("classification", "scores")
def auroc(outputs: Tensor, targets: Targets) -> Tensor:
    """One class against the rest, averaged over classes. A tie counts half."""
    binary = outputs.shape[1] == 1
    scores = outputs if binary else outputs.log_softmax(1)
    areas = []
    for k, positive in enumerate(targets.indicator[int(binary) :].bool()):
        if positive.any() and not positive.all():
            areas.append(_area(scores[:, k, positive], scores[:, k, ~positive]))
    return torch.stack(areas).mean(0)


def _area(positives: Tensor, negatives: Tensor) -> Tensor:
    if positives.shape[1] > negatives.shape[1]:  # sorting costs more than searching
        return 1 - _area(negatives, positives)
    ordered = positives.sort(1).values
    below = torch.searchsorted(ordered, negatives).sum(1)
    not_above = torch.searchsorted(ordered, negatives, right=True).sum(1)
    return 1 - (below + not_above).double() / (2 * positives.shape[1] * negatives.shape[1])


@_metric("classification", "probabilities")
def log_loss(outputs: Tensor, targets: Targets) -> Tensor:
    if outputs.shape[1] > 1:
        truth = targets.y.expand(len(outputs), 1, -1)
        return outputs.log_softmax(1).gather(1, truth).mean((1, 2))
    # -softplus(x), spelt out: the fused kernel takes twice as long on a CPU.
    against = outputs[:, 0] * (1 - 2 * targets.indicator[1])
    tail = against.abs().neg_().exp_().add_(1).log_()
    return -(against.clamp_(min=0).mean(1) + tail.mean(1))


@_metric("classification", "probabilities")
def brier(outputs: Tensor, targets: Targets) -> Tensor:
    """Of the second class if there are two, else summed over the classes."""
    if outputs.shape[1] == 1:
        return -outputs[:, 0].sigmoid().sub_(targets.indicator[1]).square_().mean(1)
    return -outputs.softmax(1).sub_(targets.indicator).square_().sum(1).mean(1)


@_metric("regression")
def mse(outputs: Tensor, targets: Targets) -> Tensor:
    return -(outputs[:, 0] - targets.y).square_().mean(1)


@_metric("regression")
def r2(outputs: Tensor, targets: Targets) -> Tensor:
    return 1 + mse.score(outputs, targets) / targets.y.var(correction=0)
