"""Batches of subsets, and the games that wrap a game."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataworth import FitError, InputError
from dataworth.games import Cached, Counted, FunctionGame, Grouped, Mean, Restricted, Subsets

N = 7
batches = st.lists(st.lists(st.integers(0, N - 1), max_size=9), min_size=1, max_size=6)


def digits_game(n=N):
    """The utility spells out how often the subset holds each row."""
    return FunctionGame(lambda rows: float((100.0**rows).sum()), n)


def spelt(rows):
    return sum(100.0**row for row in rows)


@given(batches)
def test_every_view_of_a_batch_holds_the_same_rows(lists):
    subsets = Subsets.of(lists, N)
    counts = np.array([np.bincount(rows, minlength=N) for rows in map(np.int64, lists)])
    table, real = subsets.padded()
    assert [row[keep].tolist() for row, keep in zip(table, real, strict=True)] == lists
    assert [rows.tolist() for rows in subsets.take(np.arange(len(lists))[::-1])] == lists[::-1]
    assert [rows.tolist() for rows in subsets.joined(np.array([3, 1]))] == [
        [3, 1, *s] for s in lists
    ]
    np.testing.assert_array_equal(subsets.matrix.toarray(), counts)
    np.testing.assert_array_equal(subsets.counts(np.arange(N) % 2, 2)[:, 1], counts[:, 1::2].sum(1))
    np.testing.assert_array_equal(Subsets.of(counts > 0, N).matrix.toarray(), counts > 0)


@given(batches)
def test_restricted_plays_its_players_on_top_of_the_core(lists):
    game = Restricted(digits_game(), np.array([6, 5, 4, 3, 2, 1, 1]), core=[0])
    assert game(lists).tolist() == [spelt([0, *(max(6 - row, 1) for row in s)]) for s in lists]


@given(st.lists(st.lists(st.integers(0, 2), max_size=5), min_size=1, max_size=6))
def test_groups_keep_their_own_names(lists):
    groups = np.array([30, 10, 30, 20, 10, 30, 20])
    game = Grouped(digits_game(), groups)
    assert game.names.tolist() == [30, 10, 20]
    rows = [
        [row for group in s for row in np.flatnonzero(groups == game.names[group])] for s in lists
    ]
    batch = Subsets.from_lists([np.array(own, int) for own in lists], 3)
    assert game(batch).tolist() == list(map(spelt, rows))


@given(batches)
def test_a_mean_gives_each_part_only_its_own_players(lists):
    game = Mean([(digits_game(3), np.arange(3)), (digits_game(5), np.arange(2, 7))], N)
    truth = [(spelt(r for r in s if r < 3) + spelt(r - 2 for r in s if r >= 2)) / 2 for s in lists]
    assert game(lists).tolist() == truth


def test_a_cache_fits_each_multiset_once_and_belongs_to_one_game():
    counted = Counted(digits_game())
    game, lists = Cached(counted), [[1, 2], [2, 1], [1, 2, 2], []]
    assert game(lists).tolist() == game(lists).tolist() == list(map(spelt, lists))
    assert counted.fits == 3
    assert Cached(FunctionGame(len, N))([[1, 2]]).tolist() == [2]


@pytest.mark.parametrize("subsets", [[[N]], [[-1]], np.ones((2, N + 1), bool), [[0.5]], [1, 2]])
def test_what_is_not_a_batch_of_subsets_is_refused(subsets):
    with pytest.raises(InputError):
        digits_game()(subsets)


def test_a_utility_that_is_not_a_number_raises():
    with pytest.raises(FitError):
        FunctionGame(lambda rows: np.nan, 3)([[0]])
