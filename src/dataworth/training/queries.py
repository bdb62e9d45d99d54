"""What the models of subsets say of some queries, and what each row does to that.

Both are games in pieces, so that a checkpoint keeps them and a cluster works them out. Their
pieces give flat arrays, and no utilities.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dataworth.arrays import Floats, Ints
from dataworth.data.dataset import Rows
from dataworth.data.devices import full_precision
from dataworth.errors import DataworthError, FitError, first_line
from dataworth.games import Subsets
from dataworth.games.piecewise import Piecewise
from dataworth.training.contract import Predictor, SubsetTrainer
from dataworth.training.effects.base import Fit, Reader
from dataworth.training.effects.expansion import margins
from dataworth.training.lacking import with_lacking
from dataworth.training.threads import repeatable, side_by_side


class OfQueries(Piecewise):
    """The mean over `trainers`, which differ only in their seeds. Subsets need two classes."""

    def __init__(self, trainers: Sequence[SubsetTrainer], scored: Rows) -> None:
        self.trainers, self.trainer, self.scored = trainers, trainers[0], scored
        self.n = len(self.trainer.pool)

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key not in ("predictors", "reader")}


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
                outputs = with_lacking(outputs, counts)
            return outputs.double().cpu().numpy().ravel()

        with _as_fit_error("The learner failed on a subset"):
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
        self.count = count

    @cached_property
    def reader(self) -> Reader:
        """Of a trainer with no randomness."""
        return self._reader_of(self.trainer)

    def pieces(self, subsets: Subsets) -> list[Ints]:
        return [np.arange(len(subsets))]

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        def work(task: tuple[Subsets, list[Reader]]) -> Floats:
            halves, readers = task
            with full_precision(), torch.no_grad():
                fits = (fit for reader in readers for fit in reader.fits(halves))
                total = sum(map(self._effects, fits), np.zeros((self.count, self.n)))
            if not np.isfinite(total).all():
                raise FloatingPointError("they are not finite")
            return total.ravel() / len(readers)

        parallel = self.trainer.device.type == "cpu" and self.trainer.parallel
        with _as_fit_error("The learner's effects could not be read"):
            tasks = [(halves, self._readers(halves)) for halves in map(subsets.take, pieces)]
            yield from (side_by_side if parallel else map)(work, tasks)

    def _readers(self, halves: Subsets) -> list[Reader]:
        """With seeds of the piece's own, so that one initialisation's quirks average out."""
        seed = zlib.crc32(halves.rows.tobytes())
        trainers = [self.trainer.reseeded(seed + repeat) for repeat in range(len(self.trainers))]
        if trainers[0] is self.trainer:
            return [self.reader]
        return list(map(self._reader_of, trainers))

    def _reader_of(self, trainer: SubsetTrainer) -> Reader:
        with repeatable(self.scored, self.n):
            reader = trainer.effects(self.scored)
            assert reader is not None
            return reader.prepared()

    def _effects(self, fit: Fit) -> Floats:
        outputs = fit.outputs[:, : self.count]
        slopes = torch.ones_like(outputs)
        if self.trainer.classes:
            y = torch.tensor(self.scored.y[: self.count], device=outputs.device)
            slopes = margins(outputs, y)[1]
        return fit.on_each(slopes).cpu().numpy()


@contextmanager
def _as_fit_error(what: str) -> Iterator[None]:
    try:
        yield
    except DataworthError:
        raise
    except Exception as error:  # the user's learner
        cause = first_line(error).rstrip(".")
        raise FitError(f"{what} ({cause}): check its options, and the queries.") from error
