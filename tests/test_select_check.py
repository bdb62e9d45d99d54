"""The check of a selection: its level, its seeds, and its claims against independent truth."""

import numpy as np
import own_modules
import pytest
import torch
from conftest import logreg
from pytest import approx
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from torch.utils.data import DataLoader

import dataworth
from dataworth.selection.comparison import over_a_random_subset, verdict_of, worth
from dataworth.selection.refits import Runs

pytestmark = pytest.mark.usefixtures("no_plots")
SEEDS_SEEN = []


class Shaky(ClassifierMixin, BaseEstimator):
    """Nearest centroids, moved at random by the seed."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        SEEDS_SEEN.append((len(y), self.random_state))
        self.classes_ = np.unique(y)
        shift = np.random.default_rng(self.random_state).normal(size=X.shape[1])
        self.centres_ = np.array([X[y == label].mean(0) for label in self.classes_]) + 0.3 * shift
        return self

    def predict(self, X):
        return self.classes_[np.square(X[:, None] - self.centres_).sum(2).argmin(1)]


def test_random_rows_are_called_better_about_one_time_in_twenty_at_most(blobs):
    verdicts = []
    for seed in range(60):
        X, y, test = blobs(40, valid=150, seed=seed)
        options = {"selector": "random", "baseline": None, "seed": seed, "test": test}
        verdicts.append(dataworth.select(X, y, k=(6, 28)[seed % 2], **options).verdict)
    assert verdicts.count("better") <= 5 and verdicts.count("worse") <= 5


@pytest.mark.parametrize("draws", [5, 30])
@pytest.mark.parametrize(("by_subset", "by_seed", "by_rows"), [(1, 0, 0), (0, 1, 0), (0.3, 0.3, 1)])
def test_the_level_holds_whichever_noise_is_largest(draws, by_subset, by_seed, by_rows):
    rng = np.random.default_rng(0)

    def runs(subsets, seeds):
        blocks = by_rows * rng.normal(size=(subsets, 1, 10))
        blocks = (blocks + by_subset * rng.normal(size=(subsets, 1, 1))).repeat(seeds, 1)
        blocks = (blocks + by_seed * rng.normal(size=(subsets, seeds, 1))).reshape(-1, 10)
        scores = blocks.mean(1)
        return Runs(scores, (blocks - scores[:, None]) / 90**0.5, scores)

    leads = [over_a_random_subset(runs(1, 2), runs(draws, 1)) for _ in range(1000)]
    assert np.mean([verdict_of(x["low"], x["high"]) == "better" for x in leads]) <= 0.065


def test_worth_is_where_the_random_curve_meets_the_selection():
    def runs(*scores):
        return Runs(np.array(scores), np.zeros((len(scores), 10)), np.array(scores))

    curve = {n: runs(*np.log2(n) + np.array([-0.1, 0, 0.1])) for n in (50, 100, 200, 400)}
    between = worth(runs(np.log2(300)), curve, 100)
    assert between["rows"] == 300 and 200 < between["low"] < 300 < between["high"] < 400
    assert worth(runs(20.0), curve, 100) == {"rows": None, "low": 400, "high": None}
    assert worth(runs(0.0), curve, 100) == {"rows": None, "low": None, "high": 50}


def test_the_check_agrees_with_scikit_learn_on_rows_that_it_never_saw(blobs):
    X, y, (Xh, yh) = blobs(400, 20, valid=6000)
    valid, test, unseen = ((Xh[s], yh[s]) for s in np.split(np.arange(6000), [300, 2300]))
    result = dataworth.select(X, y, k=20, valid=valid, test=test, fits=1500, baseline=None)
    rng = np.random.default_rng(0)

    def random(size):
        drawn = (rng.choice(400, size, replace=False) for _ in range(20))
        return np.mean([logreg(X[rows], y[rows]).score(*unseen) for rows in drawn])

    own = logreg(X[result.indices], y[result.indices]).score(*unseen)
    assert result.verdict == "better" and result.interval[0] < own - random(20) < result.interval[1]
    assert random(result.worth["low"]) < own
    first = result.finding().split(". ")[0]
    assert "better than random" in first
    assert f"{logreg(X, y).score(*test):.4g} for all rows" in first


def test_the_check_trains_with_seeds_that_the_search_never_used(blobs):
    X, y, valid = blobs(60, valid=200)
    options = {"k": 10, "valid": valid, "learner": Shaky(), "fits": 30, "baseline": None}
    SEEDS_SEEN.clear()
    dataworth.select(X, y, check=False, **options)
    searched, count = {seed for _, seed in SEEDS_SEEN}, len(SEEDS_SEEN)
    SEEDS_SEEN.clear()
    result = dataworth.select(X, y, **options)
    fresh = {seed for _, seed in SEEDS_SEEN[count:]}
    assert len(fresh) == 5 and not fresh & searched and "5 fresh seeds" in str(result)


def test_a_dear_model_gets_a_short_check_and_no_top_k_line(blobs):
    X, y, test = blobs(200, valid=100)
    options = {"learner": LogisticRegression(), "seconds_per_fit": 60, "selector": "random"}
    result = dataworth.select(X, y, k=0.1, test=test, **options)
    assert result.check_fits <= 16 and result.comparison["draws"] == 5
    assert [line["subset"] for line in result.check] == ["random", "random", "all rows"]
    assert "would be noise" in str(result)


def test_a_top_k_line_of_noisy_scores_says_so(blobs):
    X, y, valid = blobs(300, valid=100)
    result = dataworth.select(X, y, k=10, valid=valid, selector="random", fits=200)
    assert result.check[2]["subset"] == "top-k by shapley (mostly noise)"


def test_a_rehearsal_scores_rows_that_it_could_not_choose_from(blobs):
    X, y, _ = blobs(100)
    pools = []

    def first(game, k, rng):
        pools.append((game.n, k))
        return np.arange(game.n - k, game.n)

    result = dataworth.select(X, y, k=0.1, selector=first, baseline=None)
    assert pools == [(100, 10), (80, 10)] and result.indices.tolist() == list(range(90, 100))
    assert result.rehearsed and not result.held_out
    direct = dataworth.select(X, y, k=0.1, selector=first, baseline=None, hold_out=True)
    assert pools[2:] == [(60, 10)] and not direct.rehearsed
    model, test = logreg(X[direct.indices], y[direct.indices]), direct.held_out["test"]
    assert direct.score == approx(model.score(X[test], y[test]))


def test_progress_begins_before_the_first_fit_and_never_goes_back(blobs, capsys):
    X, y, _ = blobs(60)
    dataworth.select(X, y, k=5, fits=200, progress=True)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0].startswith("choosing 5 rows 0%") and lines[-1].startswith("checking")
    shares = [int(line.partition("%")[0].split()[-1]) for line in lines]
    assert shares == sorted(shares) and shares[-1] > 0


@pytest.mark.parametrize("k", [10, "auto"])
def test_rows_with_no_label_are_checked_by_the_modules_own_loss(k):
    pool = DataLoader(own_modules.sentences(50, 0), 10, collate_fn=own_modules.padded)
    torch.manual_seed(0)
    learner = {"name": "module", "model": own_modules.Bigrams(), "epochs": 1}
    options = {"learner": learner, "seconds_per_fit": 60, "selector": "random"}
    result = dataworth.select(pool, k=k, **options)
    assert "module's test loss" in result.finding() and result.check_fits <= 20
    assert result.check[-1]["test"] >= result.check[1]["test"]
