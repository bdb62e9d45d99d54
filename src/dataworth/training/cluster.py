"""A game whose pieces are fitted on a Dask cluster."""

import pickle
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.errors import DataworthError, FitError, first_line
from dataworth.games import Game, Subsets
from dataworth.games.contract import Fold
from dataworth.games.piecewise import Piecewise, PiecewiseWrapper
from dataworth.games.wrappers import Wrapper

PATIENCE = 20.0  # seconds without a scheduler after which a run gives up
MAX_READY_GAMES = 16  # that a worker holds ready

_ready: dict[str, Piecewise] = {}
_ready_lock = threading.Lock()


class Clustered(Wrapper):
    """A game, with its fits made by the workers of a Dask `client`."""

    def __init__(self, inner: Game, client: Any) -> None:
        super().__init__(inner.with_leaves(partial(remote, client=client)))

    def folds(self) -> list[Fold]:
        return self.inner.folds()


def remote(game: Game, client: Any) -> Game:
    """A game that does not work in pieces, as a closed form does not, stays here."""
    return _Remote(game, client) if isinstance(game, Piecewise) else game


class _Remote(PiecewiseWrapper):
    """Every piece of a batch is in flight at once, and results are read in the pieces' order."""

    def __init__(self, inner: Piecewise, client: Any) -> None:
        super().__init__(inner)
        self.client, self.name = client, f"game-{uuid.uuid4().hex}"

    @cached_property
    def sent(self) -> Any:
        """The game goes once, as a task: unlike scattered data, that outlives its workers."""
        import cloudpickle

        with _quiet_about_size():
            return self.client.submit(bytes, cloudpickle.dumps(self.inner), key=self.name)

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        from distributed import KilledWorker

        futures = []
        try:
            with _quiet_about_size():
                for rank, piece in enumerate(pieces):
                    task = _fit, self.name, self.sent, subsets.take(piece)
                    futures.append(self.client.submit(*task, pure=False, priority=-rank))
            yield from map(self._result, futures)
        except DataworthError:
            raise
        except KilledWorker as error:
            raise FitError(
                "A fit keeps killing its worker: give the workers more memory."
            ) from error
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise FitError(f"A Dask worker failed with {first_line(error)}") from error
            raise _lost() from error
        finally:
            with suppress(Exception):
                for future in futures:
                    future.release()

    def _result(self, future: Any) -> Floats:
        while True:
            try:
                return future.result(timeout=PATIENCE / 4)
            except TimeoutError:
                if future.status == "error":
                    raise
                # Slow fits and a cluster with no workers yet are fine. A silent scheduler is not.
                scheduler = self.client.scheduler
                self.client.sync(scheduler.identity, callback_timeout=PATIENCE)


def _fit(name: str, payload: bytes, piece: Subsets) -> Floats:
    import torch

    torch.set_num_threads(1)  # a worker's threads each take a piece, and each has its own count
    with _ready_lock:
        if name not in _ready:
            _ready[name] = pickle.loads(payload)
            for old in list(_ready)[:-MAX_READY_GAMES]:
                del _ready[old]
        game = _ready[name]
    (utilities,) = game.stream(piece, [np.arange(len(piece))])
    return utilities


def _lost() -> DataworthError:
    return DataworthError(
        "The Dask scheduler stopped answering: start it again and resume the run."
    )


@contextmanager
def _quiet_about_size() -> Iterator[None]:
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        yield
