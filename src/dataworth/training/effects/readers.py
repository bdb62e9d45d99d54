"""Reads pieces of subsets side by side, each with the readers of its training seeds."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from dataworth.arrays import Floats
from dataworth.data.dataset import Rows
from dataworth.data.devices import full_precision
from dataworth.errors import as_fit_error
from dataworth.games import Subsets
from dataworth.training.contract import SubsetTrainer
from dataworth.training.effects.base import Reader
from dataworth.training.threads import repeatable, side_by_side


class Readers:
    """Of `trainers` that differ in their seeds alone.

    With `across_seeds`, a piece gets seeds of its own, so that one seed's quirks average out.
    """

    def __init__(self, trainers: Sequence[SubsetTrainer], scored: Rows, across_seeds: bool) -> None:
        self.trainers, self.scored, self.across_seeds = trainers, scored, across_seeds

    @cached_property
    def usual(self) -> list[Reader]:
        return list(map(self._prepared, self.trainers))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "usual"}

    def read(
        self, work: Callable[[Subsets, Reader], Floats], pieces: Iterable[Subsets], fix: str
    ) -> Iterator[Floats]:
        """Each piece's mean of `work` over its readers. `fix` ends the message of a failure."""

        def mean(task: tuple[Subsets, list[Reader]]) -> Floats:
            with full_precision(), torch.no_grad():
                effects = np.mean([work(task[0], reader) for reader in task[1]], 0)
            if not np.isfinite(effects).all():
                raise FloatingPointError("they are not finite")
            return effects

        parallel = self.trainers[0].device.type == "cpu" and self.trainers[0].parallel
        with as_fit_error("The learner's effects could not be read", fix):
            tasks = [(piece, self._of(piece)) for piece in pieces]
            yield from (side_by_side if parallel else map)(mean, tasks)

    def _of(self, piece: Subsets) -> list[Reader]:
        if not self.across_seeds:
            return self.usual
        first, seed = self.trainers[0], zlib.crc32(piece.rows.tobytes()) // 2
        trainers = [first.reseeded(seed + repeat) for repeat in range(len(self.trainers))]
        return self.usual if trainers[0] is first else list(map(self._prepared, trainers))

    def _prepared(self, trainer: SubsetTrainer) -> Reader:
        with repeatable(self.scored, len(trainer.pool)):
            reader = trainer.effects(self.scored)
            assert reader is not None
            return reader.prepared()
