"""The validation rows choose among a few whole selections."""

from dataclasses import replace

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.budget import Metered
from dataworth.data.matrices import as_array
from dataworth.data.neighbours import sample
from dataworth.problem import Problem
from dataworth.selection.base import Picks, Search
from dataworth.selection.signals import difficulty, validation_difficulty

RANDOM_RIVALS = 4
# The leads that a rival and random rows need, in the random subsets' standard deviations. The mean
# of those is less noisy, and to fall below it is the worse mistake.
MARGIN, RANDOM_MARGIN = 1.5, 0.5
MIN_STEERING_ROWS, MAX_COMPARED_ROWS = 30, 5000
SHIFT = 4.5  # standard errors, which one of a few hundred means rarely passes by chance


def best_of(
    search: Search, game: Metered, favourite: Picks, others: list[Picks], barred: Ints | None = None
) -> Picks:
    """The favourite, unless one of the others or random rows clearly score higher.

    Validation rows are few, so a small lead on them is more often luck than not. `barred` are
    pool rows that `game` scores, and that random rows therefore leave out.
    """
    given = replace(favourite, stages=search.given.stages)
    rest = search.candidates(search.core if barred is None else np.append(search.core, barred))
    drawn = [given.added(rest.draw(given.room, search.rng), "random") for _ in range(RANDOM_RIVALS)]
    rivals = [favourite, *others]
    utilities, random = np.split(game([picks.rows for picks in rivals + drawn]), [len(rivals)])
    noise, labels = random.std(ddof=1), game.players.labels
    every_class = labels is None or np.isin(labels[favourite.rows], labels[drawn[0].rows]).all()
    if every_class and random.mean() > utilities.max() + RANDOM_MARGIN * noise:
        return drawn[0]
    utilities[0] += MARGIN * noise
    return rivals[utilities.argmax()]


def validation_differs(search: Search, problem: Problem) -> bool:
    """Whether the validation rows are unlike the pool, which then cannot stand in for them.

    They may differ in their features, in their targets, or in being harder to predict.
    """
    data, rng = problem.reduced_features, search.rng
    if data.valid is None or problem.data.valid is None or len(data.valid) < MIN_STEERING_ROWS:
        return False
    pool = sample(np.arange(search.n), MAX_COMPARED_ROWS, rng)
    both = data.pool[pool].joined(
        data.valid[sample(np.arange(len(data.valid)), MAX_COMPARED_ROWS, rng)]
    )
    targets = np.eye(data.n_classes)[both.y] if data.n_classes else both.y[:, None]
    if any(abs(_z_scores(table, len(pool))).max() > SHIFT for table in (as_array(both.X), targets)):
        return True
    losses = np.append(
        difficulty(problem, search.ledger)[pool], validation_difficulty(problem, search.ledger)
    )
    ranks = np.argsort(np.argsort(losses + 1e-9 * rng.random(len(losses))))
    return bool(_z_scores(ranks[:, None], len(pool))[0] > SHIFT)


def _z_scores(table: Array, first: int) -> Floats:
    """Each column's mean in the later rows less that in the `first`, in standard errors."""
    spread = table.std(0)
    spread = np.maximum(spread, spread.mean() / 2 + 1e-12)  # a rare value's mean is far from normal
    gaps = table[first:].mean(0) - table[:first].mean(0)
    return gaps / (spread * np.sqrt(1 / first + 1 / (len(table) - first)))
