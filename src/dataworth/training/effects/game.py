"""A learner's game, asked for every row's effect on its utility."""

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.data.blocks import BLOCKS
from dataworth.games import Subsets
from dataworth.games.piecewise import Piecewise
from dataworth.training.effects.base import Reader
from dataworth.training.effects.expansion import expand
from dataworth.training.effects.readers import Readers
from dataworth.training.effects.resampled import BlockEffects
from dataworth.training.lacking import with_lacking
from dataworth.training.retraining import Retraining


class EffectsGame(Piecewise):
    """`stream` gives each piece's (n,) mean effects, with a subset of s rows counted `weights[s]`
    times. Two lines of weights are for the rows that it lacks and for those that it has.

    With `across_seeds`, each piece has training seeds of its own. Being a game in pieces is what
    lets a checkpoint keep them and a cluster work them out.
    """

    def __init__(self, game: Retraining, weights: Floats, across_seeds: bool = False) -> None:
        self.game, self.n = game, game.n
        self.blocks: BlockEffects | None = None
        self.weights = np.broadcast_to(weights, (2, weights.shape[-1]))
        self.readers = Readers(game.trainers, game.scored, across_seeds)

    def with_deviations(self) -> "EffectsGame":
        """The same, but n deviations for each block of validation rows follow a piece's effects."""
        other = copy(self)
        other.blocks = BlockEffects(self.game.scored, self.game.metric, self.game.targets)
        return other

    def evaluate(self, subsets: Subsets) -> Array:
        return self.game(subsets)

    def pieces(self, subsets: Subsets) -> list[Ints]:
        return [np.arange(len(subsets))]

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        def work(piece: Subsets, reader: Reader) -> Floats:
            counted = self.game.trainer.counted(piece)
            return self._mean(reader, counted, self.weights[:, piece.sizes]).ravel()

        fix = "use method=shapley, which only retrains"
        return self.readers.read(work, map(subsets.take, pieces), fix)

    def _mean(self, reader: Reader, subsets: Subsets, weights: Floats) -> Floats:
        """(lines, n) the effects, and below them any deviations."""
        game, total = self.game, np.zeros((1 if self.blocks is None else 1 + BLOCKS, self.n))
        counts = subsets.sizes[:, None]
        if game.labels is not None:
            counts = subsets.counts(game.labels, game.classes)
        constant = np.count_nonzero(counts, axis=1) < (2 if game.classes else 1)
        fitted = ~constant | (reader.fits_one_class & (subsets.sizes > 0))
        fits = reader.fits(subsets.take(np.flatnonzero(fitted)))
        rng = np.random.default_rng([len(subsets.rows), *subsets.rows[:: 1 + self.n // 8][:64]])
        for place, rows in enumerate(subsets):
            effects, level = np.zeros(self.n), None
            sides = np.full(self.n, weights[0, place])
            sides[rows] = weights[1, place]
            if fitted[place]:
                fit = next(fits)
                effects = fit.on_metric(game.metric, game.targets, rng).double().cpu().numpy()
                if constant[place]:
                    outputs = with_lacking(fit.outputs[None].clone(), counts[[place]])
                    level = float(game.metric.score(outputs, game.targets))
                elif self.blocks:
                    deviations = self.blocks(fit).cpu().numpy()
                    total[1 : 1 + len(deviations)] += sides * deviations
            if constant[place]:
                effects = self._from_constant(rows, counts[place], effects, level)
            total[0] += sides * effects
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
