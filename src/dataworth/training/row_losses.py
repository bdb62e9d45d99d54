"""Each scored row's loss under the model of a subset."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from dataworth.arrays import Floats, Ints
from dataworth.games import Subsets
from dataworth.training.queries import OfQueries, Outputs


def class_logits(outputs: Floats) -> Floats:
    """(classes, m) from a trainer's (K, m), in which two classes have one logit."""
    return np.vstack([0 * outputs, outputs]) if len(outputs) == 1 else outputs


class RowLosses(OfQueries):
    """A piece is one subset, and gives its model's log-loss or squared error on each scored row.

    Rows with no labels have minus their own loss as output and 0 as target, so that is squared.
    Each subset has a training seed of its own, so that no search adapts to one initialisation.
    """

    def __getstate__(self) -> dict[str, object]:
        return {key: x for key, x in vars(self).items() if key != "outputs"}

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs([self.trainer], self.scored)

    def pieces(self, subsets: Subsets) -> list[Ints]:
        return list(np.arange(len(subsets))[:, None])

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        return (self._losses(self.trainer.counted(subsets.take(piece))) for piece in pieces)

    def _losses(self, subset: Subsets) -> Floats:
        y, classes = self.scored.y, self.trainer.classes
        present = np.unique(self.trainer.pool.y[subset.rows])
        if len(present) < (2 if classes else 1):  # nothing to fit: see `Retraining`
            return np.log(len(subset.rows) + 2) * ~np.isin(y, present)
        trainer = self.trainer.reseeded(zlib.crc32(subset.rows.tobytes()))
        game = self.outputs if trainer is self.trainer else Outputs([trainer], self.scored)
        outputs = next(game.stream(subset, [np.arange(1)])).reshape(-1, len(y))
        if not classes:
            return np.square(outputs[0] - y)
        return -log_softmax(class_logits(outputs), 0)[y, np.arange(len(y))]
