"""`dataworth.testing` catches broken parts, and the examples in the public docstrings run."""

import doctest
import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

from dataworth import InputError, api, testing
from dataworth.testing import check_learner, check_scorer, check_selector
from dataworth.valuation.base import GameScorer
from dataworth.valuation.estimate import Estimate

EXAMPLES = [
    test
    for module in (api, testing)
    for test in doctest.DocTestFinder().find(module)
    if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_docstring_examples_run(example):
    failed, attempted = doctest.DocTestRunner().run(example, clear_globs=False)
    assert attempted and not failed


def leave_one_out(game, rng):
    return game.ends()[1] - game(~np.eye(game.n, dtype=bool))


def unseeded(game, rng):
    return leave_one_out(game, rng) + 1e-9 * np.random.default_rng().random(game.n)


@dataclass(frozen=True)
class Spendthrift(GameScorer):
    name = "spendthrift"

    def estimates(self, game, rng):
        game([[0]] * testing.FITS)
        yield Estimate.without_error(leave_one_out(game, rng))


@dataclass(frozen=True)
class OffTheBooks(GameScorer):
    name = "off_the_books"

    def estimates(self, game, rng):
        yield Estimate.without_error(leave_one_out(game.inner, rng))


@dataclass(frozen=True)
class Refusing(OffTheBooks):
    def objection(self, subject):
        return "takes nothing"


def test_sound_functions_pass():
    check_scorer(leave_one_out)
    check_selector(lambda game, k, rng: best_subset(game, k, 1))


@pytest.mark.parametrize(
    ("scorer", "rule"),
    [
        (lambda game, rng: np.full(game.n, np.nan), "a finite value"),
        (unseeded, "equal values for equal seeds"),
        (lambda game, rng: -leave_one_out(game, rng), "wrong labels below right ones"),
        (Spendthrift(), "within budget.fits"),
        (OffTheBooks(), "through the game that it is given"),
        (Refusing(), "take at least one"),
    ],
)
def test_a_broken_scorer_is_caught(scorer, rule):
    with pytest.raises(AssertionError, match=rule):
        check_scorer(scorer)


def best_subset(game, k, sign):
    subsets = list(itertools.combinations(range(game.n), k))
    return subsets[(sign * game(subsets)).argmax()]


def test_a_broken_selector_is_caught():
    calls = itertools.count()
    with pytest.raises(AssertionError, match="equal rows for equal seeds"):
        check_selector(lambda game, k, rng: np.arange(k) + next(calls))
    with pytest.raises(AssertionError, match="beat random rows"):
        check_selector(lambda game, k, rng: best_subset(game, k, -1))
    with pytest.raises(InputError, match="distinct positions"):
        check_selector(lambda game, k, rng: [0] * k)


class Restless(RegressorMixin, BaseEstimator):
    """Its predictions drift with every fit in the process."""

    fits = itertools.count()

    def fit(self, X, y):
        self.guess_ = y.mean() + next(self.fits)
        return self

    def predict(self, X):
        return np.full(len(X), self.guess_)


def test_a_broken_learner_is_caught():
    with pytest.raises(AssertionError, match="equal utilities for equal seeds"):
        check_learner(Restless())
