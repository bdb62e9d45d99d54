"""What a closed-form game can say about itself without a single fit."""

from dataworth.arrays import Array
from dataworth.games.contract import Game

MAX_LISTED_PLAYERS = 2_000_000  # past this, players are never listed one by one


class ClosedFormGame(Game):
    """A game from the selection paper. Each method gives None where there is no closed form."""

    k: int | None = None  # the subset size that the instance was built for

    def optimum(self, k: int) -> float | None:
        """The best utility of at most k players."""
        return None

    def points(self) -> Array | None:
        """(n, d) features that pose this game as a learning problem."""
        return None
