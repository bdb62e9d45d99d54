import numpy as np
import pytest
from scipy.stats import binom, wasserstein_distance
from sklearn.kernel_ridge import KernelRidge

import dataworth
from dataworth.games import FunctionGame
from dataworth.papers.kernel import KernelLearning
from dataworth.papers.mean_estimation import MeanEstimation
from dataworth.valuation import stability
from dataworth.valuation.on_games.sizes import size_weights

K = np.arange(1.0, 5)


def values(game, horizon, pool):
    result = dataworth.value(game, method="distributional", horizon=horizon, pool=pool)
    assert result.status == "exact"
    return result.values


def test_the_kernel_learner_is_kernel_ridge_where_its_loss_is_a_parabola():
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(12, 3)), rng.uniform(size=12), [0, 1, 1, 4, 7]
    game = KernelLearning((X[:8], y[:8]), (X[8:], y[8:]), 0.1, smoothing=5, kernel="rbf")
    model = KernelRidge(alpha=0.1 * 5 * len(rows), kernel="rbf", gamma=0.5).fit(X[rows], y[rows])
    assert game([rows])[0] == pytest.approx(1 - np.square(model.predict(X[8:]) - y[8:]).mean() / 10)


def test_lemma_c1_fails_for_a_loss_that_is_only_lipschitz():
    X = np.array([[1, 0], [1, 0.1], [0.99, 0.1]])
    game = KernelLearning((X, np.full(3, 0.5)), (np.array([[0, 1]]), np.array([0.5])), penalty=1)
    assert game.dual(np.array([0, 1])) @ X[[0, 1]] == pytest.approx([1 / 2, 0], abs=1e-6)
    assert game.dual(np.array([0, 2])) @ X[[0, 2]] == pytest.approx([1 / 2, 1 / 20], abs=1e-6)
    assert np.diff(game([[0, 1], [0, 2]]))[0] == pytest.approx(1 / 20, abs=1e-6)
    assert 2 / (1 * 2) * game.distances()[1, 2] == pytest.approx(1 / 100)  # the printed bound


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_corrected_lemma_holds_for_a_smooth_loss(kernel):
    rng = np.random.default_rng(1)
    X, y, sizes = rng.normal(size=(30, 2)) / 2, rng.integers(2, size=30), np.array([1, 3, 9, 27])
    game = KernelLearning((X[:20], y[:20]), (X[20:], y[20:]), 1.0, smoothing=1.0, kernel=kernel)
    seen = stability.lipschitz_stability(game, game.distances(), sizes, samples=25)
    assert (seen <= game.lipschitz_bound(sizes)).all()
    assert (seen > game.lipschitz_bound(sizes) / 100).all()


def test_corollary_c2_lacks_the_penalty():
    X, y = np.array([[0], [0.1]]), np.ones(2)
    games = [KernelLearning((X, y), (X[[k]], y[[k]]), penalty=0.01) for k in (0, 1)]
    assert values(games[1], 1, [1])[1] - values(games[0], 1, [0])[1] == pytest.approx(1)
    distance = stability.wasserstein(games[0].distances()[:1, 1:])
    assert 2 * (0.1 + 1) * distance == pytest.approx(0.22)  # the printed bound


def test_the_wasserstein_bound():
    game = FunctionGame(lambda rows: rows.mean() if len(rows) else 0, 2)
    assert values(game, 3, [0])[1] - values(game, 3, [1])[1] == pytest.approx(5 / 18)
    assert stability.wasserstein_bound(1 / K[:3], 1.0) == pytest.approx(4 / 3)
    found = stability.lipschitz_stability(game, 1 - np.eye(2), K.astype(int), samples=5)
    assert found == pytest.approx(1 / K)


def test_wasserstein_matches_scipy_and_is_infinite_across_labels():
    a, b = np.split(np.random.default_rng(0).normal(size=(10, 1)), [4])
    found = stability.wasserstein(stability.row_distances(a, [0] * 4, b, [0] * 6))
    assert found == pytest.approx(wasserstein_distance(a[:, 0], b[:, 0]))
    assert stability.wasserstein(stability.row_distances(a, [0, 0, 0, 1], b, [0] * 6)) == np.inf


def test_deletion_stability_recovers_a_known_decay():
    sizes = np.array([2, 4, 8, 16])
    game = FunctionGame(lambda rows: (1 / np.arange(1, len(rows) + 1)).sum(), 5)
    found = stability.deletion_stability(game, sizes, samples=3)
    assert found == pytest.approx(1 / sizes)
    assert stability.decay(sizes, found) == pytest.approx(1)
    assert stability.deletion_stability(MeanEstimation(np.array([-1, 1])), [2]) == pytest.approx(1)


def test_rounds_for_uniform_weights():
    assert stability.rounds_needed(0.1, 0.05, 1, np.full(7, 1 / 7), np.ones(7)) == 738


def test_hoeffding_fails_for_a_rare_size_and_bernstein_holds():
    weights, beta = np.array([1 - 1e-4, 1e-4]), np.full(2, 0.01)  # U = size / 100

    def failure(rounds):
        rare = np.arange(rounds + 1)
        estimate = ((rounds - rare) / weights[0] + rare / weights[1]) * 0.01 / 2 / rounds
        return binom.pmf(rare, rounds, weights[1])[abs(estimate - 0.01) > 0.5].sum()

    assert np.ceil(2 * stability.variance_bound(weights, beta) * np.log(2e6) / 0.25) == 30
    assert failure(30) == pytest.approx(0.003, abs=1e-5)
    assert failure(stability.rounds_needed(0.5, 1e-6, 1, weights, beta)) < 1e-6


def test_the_table_of_weights():
    def laws(b):
        uniform, paper, optimal = (
            size_weights(w, b, K**2) for w in ("uniform", "paper", "optimal")
        )
        return uniform, paper, size_weights("optimal", b, np.ones(4)), optimal

    times = [stability.time_bound(w, 1 / K, K**2) for w in laws(1)]
    assert times == pytest.approx([1025 / 24, 125 / 6, 125 / 6, 16])
    variances = [16 * stability.variance_bound(w, 1 / K**2) for w in laws(2)]
    assert variances == pytest.approx([22369 / 5184, 50875 / 20736, 42025 / 20736, 50875 / 20736])
