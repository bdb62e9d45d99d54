"""Games that wrap a game."""

import hashlib
from collections.abc import Callable, Sequence
from copy import copy

import numpy as np

from dataworth.arrays import Array, Floats, Ints
from dataworth.errors import InputError
from dataworth.games.contract import Fold, Game, Players
from dataworth.games.subsets import Subsets


class Wrapper(Game):
    """The same players, utilities and costs as `inner`, until a subclass says otherwise."""

    def __init__(self, inner: Game) -> None:
        self.inner, self.n, self.players = inner, inner.n, inner.players
        self.shape = inner.shape

    def evaluate(self, subsets: Subsets) -> Array:
        return self.inner(subsets)

    def cost(self, sizes: Array) -> Floats:
        return self.inner.cost(sizes)

    @property
    def overhead(self) -> float:
        return self.inner.overhead

    def with_leaves(self, wrap: Callable[[Game], Game]) -> Game:
        other = copy(self)
        other.inner = self.inner.with_leaves(wrap)
        return other


class Counted(Wrapper):
    """Counts the fits and their modelled seconds."""

    fits = 0
    work = 0.0

    def evaluate(self, subsets: Subsets) -> Array:
        utilities = self.inner(subsets)
        self.fits += len(subsets)
        self.work += float(self.cost(subsets.sizes).sum())
        return utilities


class Cached(Wrapper):
    """Fits each distinct subset once. The cache belongs to one game, so data cannot mix."""

    def __init__(self, inner: Game) -> None:
        super().__init__(inner)
        self.known: dict[bytes, float | Floats] = {}

    def evaluate(self, subsets: Subsets) -> Array:
        keys = _keys(subsets)
        new = {key: place for place, key in enumerate(keys) if key not in self.known}
        if new:
            utilities = self.inner(subsets.take(np.array(list(new.values()))))
            self.known.update(zip(new, utilities, strict=True))
        return np.array([self.known[key] for key in keys])


class Recorded(Wrapper):
    """Passes each batch on as it is, which a checkpoint relies on, and fills `cache`."""

    def __init__(self, cache: Cached) -> None:
        super().__init__(cache.inner)
        self.cache = cache

    def evaluate(self, subsets: Subsets) -> Array:
        utilities = self.inner(subsets)
        self.cache.known.update(zip(_keys(subsets), utilities, strict=True))
        return utilities


def _keys(subsets: Subsets) -> list[bytes]:
    return [hashlib.blake2b(np.sort(rows).data, digest_size=16).digest() for rows in subsets]


class Restricted(Wrapper):
    """Only `players` of the inner game play, always on top of the fixed rows `core`."""

    def __init__(self, inner: Game, players: Array, core: Array | Sequence[int] = ()) -> None:
        super().__init__(inner)
        self.members, self.core = np.asarray(players, np.int64), np.asarray(core, np.int64)
        self.n, self.players = len(self.members), inner.players.take(self.members)

    def evaluate(self, subsets: Subsets) -> Array:
        return self.inner(subsets.renamed(self.members, self.inner.n).joined(self.core))

    def cost(self, sizes: Array) -> Floats:
        return self.inner.cost(np.asarray(sizes) + len(self.core))


class Grouped(Wrapper):
    """Each player is a group of rows. `names` holds the groups in order of first appearance."""

    def __init__(self, inner: Game, groups: Array | Sequence[str | int]) -> None:
        super().__init__(inner)
        if np.shape(groups) != (inner.n,):
            raise InputError(f"groups must name one source for each of the {inner.n:,} players.")
        names, self.group_of = factorize(np.asarray(groups))
        self.n, self.players = len(names), Players(names=names)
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
    """The mean of several games. Each part is a game and the players of ours that it has."""

    def __init__(self, parts: Sequence[tuple[Game, Ints]], n: int) -> None:
        self.parts, self.n = [Fold(*part) for part in parts], n
        self.shape = parts[0][0].shape
        if all(game.players.labels is not None for game, _ in parts):
            labels = np.zeros(n, np.int64)
            for game, members in parts:
                labels[members] = np.asarray(game.players.labels)
            self.players = Players(labels)

    def evaluate(self, subsets: Subsets) -> Array:
        total = np.zeros((len(subsets), *self.shape))
        for game, members in self.parts:
            places = np.full(self.n, -1)
            places[members] = np.arange(game.n)
            total += game(subsets.renamed(places, game.n))
        return total / len(self.parts)

    def cost(self, sizes: Array) -> Floats:
        shares = np.asarray(sizes) / self.n
        return np.sum([game.cost(np.ceil(shares * game.n)) for game, _ in self.parts], axis=0)

    def folds(self) -> list[Fold]:
        return self.parts

    def with_leaves(self, wrap: Callable[[Game], Game]) -> Game:
        return Mean([(game.with_leaves(wrap), members) for game, members in self.parts], self.n)


def factorize(values: Array) -> tuple[Array, Ints]:
    """The distinct values in order of first appearance, and each value's place among them."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[codes]
