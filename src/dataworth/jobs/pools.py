"""The rows that each part of a selection may choose from, and those that judge it."""

from dataclasses import dataclass, replace

import numpy as np

from dataworth.arrays import Ints
from dataworth.budget import Ledger
from dataworth.data.holdout import Split, halves, hold_out
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.jobs.earlier_values import with_values
from dataworth.problem import Problem
from dataworth.selection.base import Search, Selector, search_of
from dataworth.selection.embedding import Embedding
from dataworth.selection.refits import FRESH, Refits
from dataworth.selection.smallest import Smallest


@dataclass(frozen=True)
class Pool:
    """Some of the `whole`'s rows, as `split` says. A game has no split."""

    whole: Problem | Game
    subject: Problem | Game
    split: Split | None
    whole_core: Ints

    @classmethod
    def of(cls, whole: Problem | Game, core: Ints, split: Split | None = None) -> "Pool":
        if not isinstance(whole, Problem | Embedding):
            return cls(whole, whole, None, core)
        split = split or Split(whole.data, np.arange(len(whole.data.pool)))
        return cls(whole, whole.with_data(split.data), split, core)

    @property
    def n(self) -> int:
        return size_of(self.subject)

    @property
    def core(self) -> Ints:
        if self.split is None:
            return self.whole_core
        return self.split.kept.searchsorted(
            self.whole_core[np.isin(self.whole_core, self.split.kept)]
        )

    def selector(self, selector: Selector) -> Selector:
        return with_values(selector, self.whole, self.split)

    def search(self, k: float, seed: int, ledger: Ledger) -> Search:
        search = search_of(self.subject, k, np.random.default_rng(seed), ledger)
        return replace(search, core=self.core)

    def matching(self, k: int, as_share: bool) -> int:
        """The size here that stands for k of the whole's rows: as many, unless that is most."""
        added, room = k - len(self.whole_core), self.n - len(self.core)
        if as_share or added > room / 2:
            added = round(added * room / (size_of(self.whole) - len(self.whole_core)))
        return min(len(self.core) + max(added, 1), self.n)


def size_of(subject: Problem | Game) -> int:
    return len(subject.data.pool) if isinstance(subject, Problem) else subject.n


def pools(
    subject: Problem | Game, core: Ints, check: bool, keep: int | None
) -> tuple[Pool, Pool | None]:
    """The pool of the selection, and that of its rehearsal if it leaves no rows to test on.

    If a number of rows to `keep` is given, the roles that are missing are filled from the pool.
    """
    if not isinstance(subject, Problem | Embedding):
        return Pool.of(subject, core), None
    data = subject.data
    # The user's own folds are of all rows, so fewer rows need validation rows in their place.
    validate = data.has_targets and (keep is not None or data.fold_roles is not None)
    if data.valid is not None or keep is not None:
        return Pool.of(subject, core, hold_out(data, keep or 0, check, validate)), None
    if check and data.test is None and (split := hold_out(data, 2, True, validate)).data.test:
        return Pool.of(subject, core), Pool.of(subject, core, split)
    return Pool.of(subject, core), None


def smallest_in(
    pool: Pool, selector: Selector, tolerance: float, seed: int, ledger: Ledger
) -> Smallest:
    """The search for k. Half of the validation rows judge it, or else rows held out of `pool`."""
    if pool.split and isinstance(pool.whole, Problem | Embedding):
        data, kept = replace(pool.split.data, test=None, held_out=None), pool.split.kept
        if data.valid is None:
            split = hold_out(data, 2, True, data.has_targets and data.fold_roles is not None)
            data, kept = split.data, kept[split.kept]
        elif sides := halves(data.valid, np.random.default_rng(0)):
            data = replace(data, valid=sides[0], test=sides[1])
        if data.test is None:
            raise InputError("There are too few rows to judge k=auto by: give k as a number.")
        pool = Pool.of(pool.whole, pool.whole_core, Split(data, kept))
    search = pool.search(pool.n, seed, ledger)
    return Smallest(pool.selector(selector), search, Refits(pool.subject, FRESH + 1), tolerance)
