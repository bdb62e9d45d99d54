"""From the witnesses' opinions to the chance that each label is wrong.

The true class follows a softmax of the weighted opinions. With the chance `rate`, the label is
then swapped for any other. The weights maximise the likelihood of the labels that were given.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from dataworth.arrays import Array, Floats, Ints

SURE = 0.3  # the share of each predicted class whose disagreements are put down to wrong labels
PENALTY = 10.0  # pulls the weights together, since the witnesses are much alike
MOST_CELLS = 200_000  # rows times classes that are enough to fit a few dozen weights


def noise_rate(chances: Floats, y: Ints) -> float:
    """Where the witnesses are surest, a label that disagrees with them is a wrong one."""
    said, top = chances.argmax(1), np.sort(chances, axis=1)
    order = np.argsort(top[:, -2] - top[:, -1], kind="stable")
    by_class = (order[said[order] == k] for k in np.unique(said))
    sure = np.concatenate([rows[: 1 + int(SURE * len(rows))] for rows in by_class])
    return float(np.clip((said[sure] != y[sure]).mean(), 0.2 / len(y), 0.4))


def stacked(opinions: list[Array], y: Ints, rate: float, rng: np.random.Generator) -> Floats:
    """(n, classes) logits of each row's true class, from its features alone."""
    m, classes = len(opinions), opinions[0].shape[1]
    scaled = np.array([_standardised(opinion) for opinion in opinions])  # (m, n, classes)
    rows = rng.permutation(len(y))[: max(MOST_CELLS // classes, 2000)]
    F, Y, swap = scaled[:, rows].astype(np.float64), np.eye(classes)[y[rows]], rate / (classes - 1)

    def objective(theta: Floats) -> tuple[float, Floats]:
        weights, levels = theta[:m], theta[m:]
        chances = softmax(np.tensordot(weights, F, 1) + levels, axis=1)
        kept = (1 - rate - swap) * (chances * Y).sum(1)
        pull = (kept / (kept + swap))[:, None] * (chances - Y)
        loss = -np.log(kept + swap).sum() + (PENALTY * weights @ weights + levels @ levels / 10) / 2
        return loss, np.append(
            np.tensordot(F, pull, 2) + PENALTY * weights, pull.sum(0) + levels / 10
        )

    start = np.append(np.full(m, 1 / m), np.zeros(classes))
    bounds = [(0, None)] * m + [(None, None)] * classes
    theta = minimize(objective, start, jac=True, bounds=bounds).x
    return np.tensordot(theta[:m].astype(np.float32), scaled, 1) + theta[m:]


def odds_right(logits: Floats, y: Ints, rate: float) -> tuple[Floats, Ints]:
    """The log-odds that each label is right, and the likeliest class other than it."""
    classes = logits.shape[1]
    others = np.where(np.arange(classes) == y[:, None], -np.inf, logits)
    prior = np.log((1 - rate) * (classes - 1) / rate)
    return logits[np.arange(len(y)), y] - logsumexp(others, axis=1) + prior, others.argmax(1)


def rows_to_review(wrong: Floats) -> int:
    """The length of the list, most suspect first, with the best expected F1."""
    found = np.sort(wrong)[::-1].cumsum()
    return (
        int((found / (np.arange(1, len(wrong) + 1) + found[-1])).argmax()) + 1
        if found[-1] >= 0.5
        else 0
    )


def _standardised(opinion: Array) -> Array:
    opinion = opinion - opinion.mean(1, keepdims=True)
    opinion -= opinion.mean(0)
    return (opinion / (opinion.std() + 1e-6)).astype(np.float32)
