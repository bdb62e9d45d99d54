"""Where a job's fits are made and kept."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from dataworth.games import Game
from dataworth.games.journal import Journal, Journaled
from dataworth.games.piecewise import Piecewise
from dataworth.training.cluster import remote


@dataclass(frozen=True)
class Backend:
    """By default in this process, and nowhere. `client` starts a Dask client on first use."""

    journal: Journal | None = None
    client: Callable[[], object] = lambda: None

    def wrap(self, game: Game, identity: Callable[[], str]) -> Game:
        """`identity` must differ between any two games of a job whose utilities can differ."""
        if (client := self.client()) is not None:
            game = remote(game, client)
        if self.journal is None or not isinstance(game, Piecewise):
            return game
        return Journaled(game, self.journal, identity().encode())


def learner_key(learner: object) -> str:
    """The same in every process, and as the checkpoints of every version spell it."""
    return re.sub("0x[0-9a-f]+", "", repr(learner)).replace("UserModule(", "Own(", 1)
