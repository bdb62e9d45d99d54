"""The game contract and the games that wrap a game."""

from dataworth.games.contract import Game, Players
from dataworth.games.function import FunctionGame
from dataworth.games.subsets import Subsets
from dataworth.games.wrappers import Cached, Counted, Grouped, Mean, Restricted

__all__ = [
    "Cached",
    "Counted",
    "FunctionGame",
    "Game",
    "Grouped",
    "Mean",
    "Players",
    "Restricted",
    "Subsets",
]
