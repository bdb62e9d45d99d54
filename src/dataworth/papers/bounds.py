"""The paper's bounds on its own instances, as shares of the optimum, for plots to draw."""

from dataworth.diagnostics.guarantees import curvature_shares
from dataworth.games.coverage import Coverage
from dataworth.games.instances import Heterogeneous
from dataworth.games.layered import Layered, one_round_bound
from dataworth.papers.search import coverage_structure


def shapley_ceiling(game: Coverage) -> float:
    return 1 / game.optimum(game.k or 1)


def loo_ceiling(game: Coverage) -> float:
    return 3 / (game.k or 1) / game.optimum(game.k or 1)


def pps_ceiling(game: Coverage) -> float:
    return min(1, 3 / (game.k or 1))


def threshold_ceiling(game: Heterogeneous) -> float:
    return min(1, 4 / game.r0)


def one_round_ceiling(game: Layered) -> float:
    k = len(game.hidden)
    return one_round_bound(k, game.width, game.n * k) / k


def loo_floor(game: Coverage) -> float:
    return curvature_shares(coverage_structure(game).curvature)["loo"]


def shapley_floor(game: Coverage) -> float:
    return curvature_shares(coverage_structure(game).curvature)["shapley"]


def sharp_floor(game: Coverage) -> float:
    return 1 - coverage_structure(game).curvature
