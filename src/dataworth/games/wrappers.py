"""Games that wrap a game."""

import hashlib
from collections.abc import Sequence

import numpy as np

from dataworth.arrays import Array, Bools, Floats, Ints
from dataworth.games.contract import Game
from dataworth.games.subsets import Subsets


class Wrapper(Game):
    """The same players, utilities and costs as `inner`, until a subclass says otherwise."""

    same_players = True

    def __init__(self, inner: Game) -> None:
        self.inner, self.n, self.labels = inner, inner.n, inner.labels

    def evaluate(self, subsets: Subsets) -> Array:
        return self.inner(subsets)

    def cost(self, sizes: Array) -> Floats:
        return self.inner.cost(sizes)

    @property
    def quiet(self) -> Bools | None:
        return self.inner.quiet if self.same_players else None

    @property
    def hints(self) -> Floats | None:
        return self.inner.hints if self.same_players else None

    @property
    def overhead(self) -> float:
        return self.inner.overhead


class Counted(Wrapper):
    """Counts the fits and their modelled seconds, for a budget to read."""

    fits = 0
    work = 0.0
    largest = 0.0  # of the utilities' sizes

    def evaluate(self, subsets: Subsets) -> Array:
        utilities = self.inner(subsets)
        self.fits += len(subsets)
        self.largest = max(self.largest, float(abs(utilities).max()))
        self.work += float(self.cost(subsets.sizes).sum())
        return utilities


class Cached(Wrapper):
    """Fits each distinct subset once. The cache belongs to one game, so data cannot mix."""

    def __init__(self, inner: Game) -> None:
        super().__init__(inner)
        self.known: dict[bytes, float] = {}

    def evaluate(self, subsets: Subsets) -> Array:
        keys = [hashlib.blake2b(np.sort(rows).data, digest_size=16).digest() for rows in subsets]
        new = {key: place for place, key in enumerate(keys) if key not in self.known}
        if new:
            utilities = self.inner(subsets.take(np.array(list(new.values()))))
            self.known.update(zip(new, utilities, strict=True))
        return np.array([self.known[key] for key in keys])


class Restricted(Wrapper):
    """Only `players` of the inner game play, always on top of the fixed rows `core`."""

    same_players = False

    def __init__(self, inner: Game, players: Array, core: Array | Sequence[int] = ()) -> None:
        super().__init__(inner)
        self.players, self.core = np.asarray(players, np.int64), np.asarray(core, np.int64)
        self.n = len(self.players)
        self.labels = None if inner.labels is None else inner.labels[self.players]

    def evaluate(self, subsets: Subsets) -> Array:
        return self.inner(subsets.renamed(self.players, self.inner.n).joined(self.core))

    def cost(self, sizes: Array) -> Floats:
        return self.inner.cost(np.asarray(sizes) + len(self.core))


class Grouped(Wrapper):
    """Each player is a group of rows. `names` holds the groups in order of first appearance."""

    same_players = False

    def __init__(self, inner: Game, groups: Array | Sequence[object]) -> None:
        super().__init__(inner)
        self.names, self.group_of = factorize(np.asarray(groups))
        self.n, self.labels = len(self.names), None
        order, sizes = np.argsort(self.group_of, kind="stable"), np.bincount(self.group_of)
        self.members = Subsets.from_sizes(order, sizes, inner.n).matrix

    def evaluate(self, subsets: Subsets) -> Array:
        # A few groups can stand for many rows, so the rows are spelt out a slice at a time.
        pieces = max(1, len(subsets.rows) * self.inner.n // self.n // 10_000_000)
        slices = np.array_split(np.arange(len(subsets)), min(pieces, len(subsets)))
        counts = (subsets.take(which).matrix @ self.members for which in slices)
        return np.concatenate([self.inner(Subsets.from_matrix(rows)) for rows in counts])

    def cost(self, sizes: Array) -> Floats:
        return self.inner.cost(np.ceil(np.asarray(sizes) * self.inner.n / self.n))


class Mean(Game):
    """The mean of several games. Each part is a game and the players of ours that it has.

    Values are linear in the game, so a scorer may value each part alone and average.
    """

    def __init__(self, parts: Sequence[tuple[Game, Ints]], n: int) -> None:
        self.parts, self.n = list(parts), n
        if all(game.labels is not None for game, _ in parts):
            self.labels = np.zeros(n, np.int64)
            for game, players in parts:
                self.labels[players] = np.asarray(game.labels)

    def evaluate(self, subsets: Subsets) -> Array:
        total = np.zeros(len(subsets))
        for game, players in self.parts:
            names = np.full(self.n, -1)
            names[players] = np.arange(game.n)
            total += game(subsets.renamed(names, game.n))
        return total / len(self.parts)

    def cost(self, sizes: Array) -> Floats:
        shares = np.asarray(sizes) / self.n
        return np.sum([game.cost(np.ceil(shares * game.n)) for game, _ in self.parts], axis=0)


def parts_of(game: Game) -> list[tuple[Game, Ints]]:
    """The games that `game` is the mean of, each with its players. Most are their own only part."""
    return game.parts if isinstance(game, Mean) else [(game, np.arange(game.n))]


def innermost(game: Game) -> Game:
    """The game under the wrappers that keep its players, such as counters and caches."""
    while isinstance(game, Wrapper) and game.same_players:
        game = game.inner
    return game


def factorize(values: Array) -> tuple[Array, Ints]:
    """The distinct values in order of first appearance, and each value's place among them."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[codes]
