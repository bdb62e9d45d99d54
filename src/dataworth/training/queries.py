"""What the models of subsets say of some queries, and what each row does to that.

Both are games in pieces, so that a checkpoint keeps them and a cluster works them out. Their
pieces give flat arrays, and no utilities.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Floats, Ints
from dataworth.data.dataset import Rows
from dataworth.errors import as_fit_error
from dataworth.games import Subsets
from dataworth.games.piecewise import Piecewise
from dataworth.training.contract import Predictor, SubsetTrainer
from dataworth.training.effects.base import Fit, Reader
from dataworth.training.effects.expansion import margins
from dataworth.training.effects.readers import Readers
from dataworth.training.lacking import with_lacking
from dataworth.training.threads import repeatable

FIX = "check its options, and the queries"


class OfQueries(Piecewise):
    """The mean over `trainers`, which differ only in their seeds. Subsets need two classes."""

    def __init__(self, trainers: Sequence[SubsetTrainer], scored: Rows) -> None:
        self.trainers, self.trainer, self.scored = trainers, trainers[0], scored
        self.n = len(self.trainer.pool)

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key != "predictors"}


class Outputs(OfQueries):
    """A piece of b subsets gives their models' (b, K, m) outputs, as a metric `needs` them."""

    def __init__(
        self, trainers: Sequence[SubsetTrainer], scored: Rows, needs: str = "scores"
    ) -> None:
        super().__init__(trainers, scored)
        self.needs = needs

    @cached_property
    def predictors(self) -> list[Predictor]:
        with repeatable(self.scored, self.n):
            X = self.trainer.inputs(self.scored)
            return [trainer.predictor(X, self.needs) for trainer in self.trainers]

    def pieces(self, subsets: Subsets) -> list[Ints]:
        return self.trainer.chunks_of(subsets, np.arange(len(subsets)))

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        def flattened(chunk: Ints, tiles: Iterable[Tensor]) -> Floats:
            outputs = torch.cat([tile.clone() for tile in tiles])  # a trainer may reuse a tile
            if classes := self.trainer.classes:
                counts = subsets.take(chunk).counts(self.trainer.pool.y, classes)
                outputs = with_lacking(outputs, self.trainer.known_classes(counts))
            return outputs.double().cpu().numpy().ravel()

        with as_fit_error("The learner failed on a subset", FIX):
            pairs = zip(self.trainers, self.predictors, strict=True)
            if len(self.trainers) == 1:
                yield from self.trainer.stream(self.predictors[0], flattened, subsets, pieces)
                return
            runs = [trainer.run(predict, flattened, subsets, pieces) for trainer, predict in pairs]
            yield from (np.mean(repeats, 0) for repeats in zip(*runs, strict=True))


class QueryEffects(OfQueries):
    """A piece gives the (count, n) effects of the pool's rows, summed over its subsets.

    They are on the margins of the first `count` scored rows, or for numbers on their predictions.
    """

    def __init__(self, trainers: Sequence[SubsetTrainer], scored: Rows, count: int) -> None:
        super().__init__(trainers, scored)
        self.count, self.readers = count, Readers(trainers, scored, across_seeds=True)

    def pieces(self, subsets: Subsets) -> list[Ints]:
        return [np.arange(len(subsets))]

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        def work(halves: Subsets, reader: Reader) -> Floats:
            each = map(self._effects, reader.fits(halves))
            return sum(each, np.zeros((self.count, self.n))).ravel()

        return self.readers.read(work, map(subsets.take, pieces), FIX)

    def _effects(self, fit: Fit) -> Floats:
        outputs = fit.outputs[:, : self.count]
        slopes = torch.ones_like(outputs)
        if self.trainer.classes:
            y = torch.tensor(self.scored.y[: self.count], device=outputs.device)
            slopes = margins(outputs, y)[1]
        return fit.on_each(slopes).cpu().numpy()
