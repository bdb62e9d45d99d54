"""A learner's game, asked for every row's effect on its utility."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.devices import full_precision
from dataworth.errors import DataworthError, FitError, first_line
from dataworth.games import Subsets
from dataworth.games.piecewise import Piecewise
from dataworth.training.effects.base import Reader
from dataworth.training.effects.expansion import expand
from dataworth.training.lacking import with_lacking
from dataworth.training.retraining import Retraining
from dataworth.training.threads import repeatable, side_by_side


class EffectsGame(Piecewise):
    """`stream` gives each piece's (n,) mean effects, with a subset of s rows counted `weights[s]`
    times. Two lines of weights are for the rows that it lacks and for those that it has.

    Being a game in pieces is what lets a checkpoint keep them and a cluster work them out.
    """

    def __init__(self, game: Retraining, weights: Floats) -> None:
        self.game, self.n = game, game.n
        self.weights = np.broadcast_to(weights, (2, weights.shape[-1]))

    @cached_property
    def readers(self) -> list[Reader]:
        with repeatable(self.game.scored, self.n):
            readers = (trainer.effects(self.game.scored) for trainer in self.game.trainers)
            return [reader.prepared() for reader in readers if reader]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "readers"}

    def evaluate(self, subsets: Subsets) -> Array:
        return self.game(subsets)

    def pieces(self, subsets: Subsets) -> list[Ints]:
        return [np.arange(len(subsets))]

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        readers, trainer = self.readers if pieces else [], self.game.trainer

        def work(piece: Ints) -> Floats:
            own = trainer.counted(subsets.take(piece))
            weights = self.weights[:, subsets.sizes[piece]]
            with full_precision(), torch.no_grad():
                return np.mean([self._mean(reader, own, weights) for reader in readers], 0)

        parallel = trainer.device.type == "cpu" and trainer.parallel
        try:
            yield from (side_by_side if parallel else map)(work, pieces)
        except DataworthError:
            raise
        except Exception as error:
            raise FitError(
                f"The learner's effects could not be read ({first_line(error).rstrip('.')}): "
                "use method=shapley, which only retrains."
            ) from error

    def _mean(self, reader: Reader, subsets: Subsets, weights: Floats) -> Floats:
        game, total = self.game, np.zeros(self.n)
        counts = subsets.sizes[:, None]
        if game.labels is not None:
            counts = game.trainer.known_classes(subsets.counts(game.labels, game.classes))
        constant = np.count_nonzero(counts, axis=1) < (2 if game.classes else 1)
        fitted = ~constant | (reader.fits_one_class & (subsets.sizes > 0))
        fits = reader.fits(subsets.take(np.flatnonzero(fitted)))
        rng = np.random.default_rng([len(subsets.rows), *subsets.rows[:: 1 + self.n // 8][:64]])
        for place, rows in enumerate(subsets):
            effects, level = np.zeros(self.n), None
            if fitted[place]:
                fit = next(fits)
                effects = fit.on_metric(game.metric, game.targets, rng).double().cpu().numpy()
                if constant[place]:
                    outputs = with_lacking(fit.outputs[None].clone(), counts[[place]])
                    level = float(game.metric.score(outputs, game.targets))
            if constant[place] and not game.trainer.starts_as_model:
                effects = self._from_constant(rows, counts[place], effects, level)
            total += weights[0, place] * effects
            total[rows] += (weights[1, place] - weights[0, place]) * effects[rows]
        if not np.isfinite(total).all():
            raise FloatingPointError("they are not finite")
        sample_weights = game.trainer.pool.weights
        return total / len(subsets) * (1 if sample_weights is None else sample_weights > 0)

    def _from_constant(
        self, rows: Ints, counts: Ints, effects: Floats, level: float | None
    ) -> Floats:
        """Effects on an empty or one-class subset, by the rules of `Retraining`.

        A row of another class starts a real model. `effects` count from one that scores `level`.
        """
        game, y = self.game, self.game.trainer.pool.y
        if not game.classes:  # one row's model predicts its target
            mean = game.targets.mean(game.targets.y[None])[0]
            expansion = expand(game.metric, mean.expand(1, len(game.scored)), game.targets, 0)
            gaps = y - float(mean)
            return float(expansion.slopes.sum()) * gaps + float(expansion.bends.sum()) * gaps**2 / 2
        one = np.eye(game.classes, dtype=np.int64)
        if not len(rows):
            utilities = game.untrained(np.vstack([one, counts]))
            return utilities[y] - utilities[-1]
        label = y[rows[0]]
        fewer, now, more = game.untrained(counts + one[label] * np.arange(-1, 2)[:, None])
        effects = np.where(y == label, more - now, 0 if level is None else effects + level - now)
        effects[rows] = now - fewer
        return effects
