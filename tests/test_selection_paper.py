"""The selection paper's claims, as corrected in docs/selection-paper.md."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import dataworth
from dataworth.budget import Budget, Ledger
from dataworth.diagnostics.guarantees import guarantees
from dataworth.diagnostics.structure import enumerated
from dataworth.games import FunctionGame, Restricted, Subsets, instances
from dataworth.games.coverage import Coverage, Tier
from dataworth.games.layered import Layered, one_round_bound
from dataworth.games.midpoint import Midpoint, midpoint
from dataworth.papers.policies import blind, probe
from dataworth.papers.search import coverage_structure, with_closed_forms
from dataworth.selection.base import Picks, final, search_of, selector_of

NOBODY = np.arange(0)
HAIR = 1e-10


def picked(game, k, selector, seed=0, **options):
    rng = np.random.default_rng(seed)
    if callable(selector):
        return selector(game, k, rng)
    search = search_of(with_closed_forms(game), k, rng, Ledger(Budget()))
    return final(selector_of(selector, **options).picks(search), Picks(k)).rows


def reached(game, k, selector, draws=1, **options):
    return game([picked(game, k, selector, seed, **options) for seed in range(draws)])


def agrees(samples, mean):
    return abs(samples.mean() - mean) <= 4 * samples.std() / len(samples) ** 0.5 + 1e-12


def of_size(game, k):
    return game([list(s) for s in itertools.combinations(range(game.n), k)])


def table_of(game):
    return game((np.arange(2**game.n)[:, None] >> np.arange(game.n)) & 1 == 1)


def table_game(table):
    return FunctionGame(lambda rows: table[(1 << rows).sum()], len(table).bit_length() - 1)


def by_orders(game):
    """Shapley values from their definition."""
    table, values = table_of(game), np.zeros(game.n)
    for order in itertools.permutations(range(game.n)):
        values[list(order)] += np.diff(table[np.append(0, np.cumsum(1 << np.array(order)))])
    return values / math.factorial(game.n)


def by_leaving_out(game):
    return game.ends()[1] - game(~np.eye(game.n, dtype=bool))


def gain(game, i, given):
    return np.diff(game([given, [*given, i]]))[0]


def hit(n, m, k):
    return 1 - math.comb(n - m, k) / math.comb(n, k)


def test_top_k_has_both_readings():
    game, values = FunctionGame(len, 3), np.array([3, -1, -2])
    assert picked(game, 2, "topk", values=values, at_most=True).tolist() == [0]
    assert picked(game, 2, "topk", values=values).tolist() == [0, 1]


def test_theorem_2_6_holds_for_every_tie_break():
    sets = [set("ab"), set("cd"), set("ac")]
    game = FunctionGame(lambda rows: len(set().union(*(sets[i] for i in rows))), 3)
    utilities = reached(game, 2, "greedy", 300)
    assert reached(game, 2, "exhaustive") == 4 and utilities.min() == 3
    assert agrees(utilities, 11 / 3)


def test_theorem_3_1_for_shapley():
    game = instances.shapley_failure(2, 0.1)
    assert by_orders(game) == approx([1 / 2] * 2 + [9 / 20] * 4)
    assert reached(game, 2, "topk", 20) == approx(1)
    assert game.optimum(2) == approx(19 / 10) == of_size(game, 2).max()
    assert of_size(game, 2).mean() == approx(42 / 25)
    assert agrees(reached(game, 2, "topk", 300, method="loo"), 42 / 25)


@pytest.mark.parametrize(("k", "n", "mean"), [(2, 42, 713 / 861), (3, 273, 510487 / 838474)])
def test_theorem_3_1_for_leave_one_out(k, n, mean):
    game = instances.loo_failure(k)
    assert game.n == n and game.optimum(k) == k and by_leaving_out(game) == approx(0)
    assert sum(t.groups * t.weight * hit(n, t.size, k) for t in game.tiers) == approx(mean)
    assert mean <= 3 / k and agrees(reached(game, k, "topk", 400, method="loo"), mean)
    assert reached(game, k, "topk") == 1


def test_scores_of_duplicate_groups():
    game, everyone = instances.coverage([2, 1, 3], [3, 2, 1], 1), np.arange(6)
    shapley = [3 / 2, 3 / 2, 2, 1 / 3, 1 / 3, 1 / 3]
    assert game.shapley_values(everyone, NOBODY) == approx(shapley) == by_orders(game)
    assert game.loo_values(everyone, NOBODY) == approx([0, 0, 2, 0, 0, 0])
    assert game.shapley_values(everyone[1:], everyone[:1]) == approx([0, *shapley[2:]])


tiers = st.builds(
    Tier,
    st.integers(1, 2),
    st.integers(1, 3),
    st.integers(0, 4),
    st.integers(1, 3),
    st.integers(0, 2),
)


@given(st.lists(tiers, min_size=1, max_size=3).filter(lambda ts: 2 <= Coverage(ts).n <= 6))
def test_closed_forms_match_enumeration(tiers):
    game = Coverage(tiers)
    rest = np.arange(1, game.n)
    above = Restricted(game, rest, [0])
    assert game.shapley_values(rest, np.array([0])) == approx(by_orders(above))
    assert game.loo_values(rest, np.array([0])) == approx(by_leaving_out(above))
    assert game.optimum(2) == approx(of_size(game, 2).max())
    assert vars(coverage_structure(game)) == approx(vars(enumerated(table_of(game))))
    assert game(Subsets.from_lists([[0, 0, 0]], game.n)) == game([[0]])


def test_coverage_is_the_game_of_one_nearest_neighbour():
    groups = {"sizes": [2, 1, 3], "weights": [3, 2, 1]}
    data = dataworth.dataset("archetypes", **groups)
    learnt = dataworth.game(data, learner={"name": "knn", "neighbors": 1})
    assert 6 * table_of(learnt)[1:] == approx(table_of(instances.coverage(**groups, need=1))[1:])


def test_lemma_b_4():
    game = Coverage([Tier(1, 3, 1.0), Tier(1, 7, 0.0)])
    assert of_size(game, 2).mean() == approx(8 / 15) == hit(10, 3, 2)


def pair_law(rule, game):
    """(n, n) chances of each ordered pair, from the rule's definition."""
    everyone = np.arange(game.n)
    first = game.shapley_values(everyone, NOBODY)
    second = np.tile(first if rule != "kset" else np.ones(game.n), (game.n, 1))
    for i in everyone if rule == "residual" else ():
        second[i, everyone != i] = game.shapley_values(np.delete(everyone, i), np.array([i]))
    if rule != "replacement":
        np.fill_diagonal(second, 0)
    return first[:, None] / first.sum() * second / second.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("build", "n", "optimum", "rule", "mean"),
    [
        (instances.pps_failure, 288, 2, "replacement", 15 / 16),
        (instances.pps_failure, 288, 2, "sequential", 68369 / 72770),
        (instances.pps_failure, 288, 2, "residual", 112 / 115),
        (instances.pps_failure, 288, 2, "kset", 463 / 574),
        (instances.kset_failure, 1026, 5 / 4, "kset", 3274 / 5125),
    ],
)
def test_theorem_3_2(build, n, optimum, rule, mean):
    game = build(2)
    assert (game.n, game.optimum(2)) == (n, optimum)
    pairs = Subsets.from_table(np.indices((n, n)).reshape(2, -1).T, n)
    assert pair_law(rule, game).ravel() @ game(pairs) == approx(mean)
    assert agrees(reached(game, 2, "pps", 400, rule=rule), mean)


@pytest.mark.parametrize("rule", ["replacement", "sequential", "residual", "kset"])
def test_each_proportional_rule_draws_pairs_by_its_law(rule):
    game, draws, seen = instances.coverage([2, 1, 1], [6, 1, 2], 1), 800, np.zeros((4, 4))
    for seed in range(draws):
        rows = picked(game, 2, "pps", seed, rule=rule)
        seen[rows[0], rows[-1]] += 1 / draws
    law = pair_law(rule, game)
    assert (np.abs(seen - law) <= 4 * np.sqrt(law / draws)).all()


def test_huge_instances_work_by_group():
    assert [instances.loo_failure(9).n, instances.pps_failure(9).n] == [59787, 9**5 + 9**8]
    game = instances.kset_failure(20)
    assert game.n == 20 + 20**10 and reached(game, 20, "greedy") == approx(game.optimum(20))
    assert reached(game, 20, "pps", 5, rule="kset").mean() <= 3 / 20


def test_theorem_4_3():
    game = Coverage([Tier(1, 2, 4, own=6), Tier(1, 1, 0, own=7)])
    assert enumerated(table_of(game)).curvature == approx(2 / 5)
    assert by_leaving_out(game) == approx([6, 6, 7]) and by_orders(game) == approx([8, 8, 7])
    assert (reached(game, 1, "topk", method="loo"), game.optimum(1)) == (7, 10)
    assert (reached(game, 2, "topk"), game.optimum(2)) == (16, 17)
    assert coverage_structure(instances.curved(3, 0.3, 0.1)).curvature == approx(0.3)


def test_remark_5_2():
    game = FunctionGame(lambda rows: ({0, 1} <= set(rows)) + (rows > 1).sum() / 10, 4)
    found = enumerated(table_of(game))
    assert found.defect == approx(1) and guarantees(found, 2)[0][0].source == "Remark 5.2"
    assert reached(game, 2, "greedy") == approx(1 / 5) and reached(game, 2, "exhaustive") == 1


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([0, 0.05]))
def test_every_stated_guarantee_is_met(seed, k, bumps):
    rng, masks = np.random.default_rng(seed), (np.arange(32)[:, None] >> np.arange(5)) & 1
    table = np.sqrt(masks @ rng.random((5, 3))).sum(1) + masks @ (0.2 + rng.random(5))
    table[1:] += bumps * rng.random(31)
    game = table_game(table)
    holding = guarantees(enumerated(table), k)[0]
    assert len(holding) >= 3
    scores = {"top-k by loo": by_leaving_out(game), "top-k by shapley": by_orders(game)}
    for promise in holding:
        options = {"values": scores[promise.rule]} if promise.rule in scores else {}
        got = reached(game, k, "topk" if options else "greedy", **options)
        assert got >= promise.share * of_size(game, k).max() - promise.slack - 1e-12


def test_lemma_e_1_is_false_in_its_second_part():
    game = Midpoint([0.2, 0.4, 0.45, 0.6])
    assert gain(game, 3, [0]) == approx(2 / 5) and gain(game, 2, [1, 3]) == approx(-1 / 40)


def test_proposition_5_3_has_a_defect_of_one_half():
    game = Midpoint([0.4, 0.6])
    assert gain(game, 1, [0]) - gain(game, 1, []) == approx(1 / 2)
    assert enumerated(table_of(midpoint(10, None, 0))).defect <= 1 / 2
    assert enumerated(table_of(game)).defect == approx(1 / 2)


def test_proposition_5_4_needs_a_group_larger_than_its_threshold():
    three, two = (table_of(instances.coverage([size], [1], 2)) for size in (3, 2))
    assert [enumerated(table).defect for table in (three, -three, two, -two)] == [1, 1, 1, 0]


def defect_above(core, addable):
    game = Midpoint([*core, *addable])
    return enumerated(
        table_of(Restricted(game, np.arange(len(core), game.n), range(len(core))))
    ).defect


def test_propositions_f_1_and_5_7():
    edge = [0.5 - HAIR, 0.5 + HAIR]
    assert defect_above([0.4, 0.6], edge) == approx(1 / 10)
    assert defect_above([0.4, 0.6], [0.49, 0.51]) == approx(9 / 100)
    cores = np.random.default_rng(0).random((200, 4))
    defects = np.array([defect_above(core, [*edge, *1 - core]) for core in cores])
    assert defects == approx(np.abs(cores - 0.5).min(1), abs=1e-8) and agrees(defects, 1 / 10)


def test_lemma_f_2():
    game = Midpoint([0, 0.5 + HAIR, *np.random.default_rng(0).random(400_000)])
    cores = Subsets.from_table(np.arange(2, game.n).reshape(-1, 4), game.n)
    assert agrees(1.0 * (game(cores) == 0.5), 1 / 8)
    assert agrees(2 * (1 - game(cores.joined(np.arange(2)))), 31 / 160)


def mean_optimum(k, r0):
    chances = [math.comb(k, g) * r0**-g * (1 - 1 / r0) ** (k - g) for g in range(k + 1)]
    games = [instances.Heterogeneous(np.arange(k) < g, r0) for g in range(k + 1)]
    return np.dot(chances, [game.optimum(k) for game in games])


def test_lemma_e_5():
    assert mean_optimum(12, 2) == approx(1817 / 4096)


def test_theorem_5_5_holds_only_without_an_oracle():
    games = [instances.heterogeneous(28, 5, seed) for seed in range(150)]
    assert all(reached(game, 28, probe) == approx(game.optimum(28)) for game in games[:20])
    assert agrees(np.concatenate([reached(game, 28, blind) for game in games]), 1 / 28)
    assert 1 / 28 / mean_optimum(28, 5) == approx(0.224904, abs=1e-6)


def test_greedy_with_an_oracle_passes_lemma_e_6():
    utilities = []
    for good in itertools.product([False, True], repeat=4):
        game, chosen = instances.Heterogeneous(np.array(good), 2), NOBODY
        for _ in range(4):
            open_ = np.delete(np.arange(16), chosen)
            untouched = ~np.isin(open_ // 4, chosen // 4)
            chosen = np.append(
                chosen, open_[(game.extended(chosen, open_) + untouched / 99).argmax()]
            )
        utilities.append(game([chosen])[0])
    assert np.mean(utilities) == approx(9 / 32)


def test_theorem_6_1():
    assert one_round_bound(6, 6, 216) == approx(233287 / 46656)
    assert all(one_round_bound(k, k, k**3) < 5.05 for k in range(6, 60))
    game = Layered([2, 0, 1], 3)
    assert picked(game, 3, "greedy").tolist() == [2, 3, 7] and reached(game, 3, "topk") == 3
    assert not by_leaving_out(game).any() and of_size(game, 3).mean() == approx(19 / 84)
    large = dataworth.select(Layered(np.arange(8), 8), k=8, selector="greedy", baseline=None)
    assert large.score == 8 and large.fits <= 64 * 8


def test_the_paper_s_estimator_falls_while_the_true_defect_does_not():
    game, sizes = midpoint(5000, None, 0), [20, 100, 1000]
    curve = dataworth.diagnose(
        game, defect="paper", sizes=sizes, triples=50, pools=30, verdict=False
    ).curve
    assert (np.abs(curve["mean"] - [0.11, 0.07, 0.02]) <= 2 * curve["ci95"] + 0.005).all()
    pools = np.arange(600).reshape(30, 20)  # one pair in each shows how large its defect is
    spikes = [game(list(itertools.combinations(pool, 2))).max() - 0.5 for pool in pools]
    assert np.mean(spikes) > 0.49


def test_the_intercept_is_penalised_as_in_liblinear():
    X = np.eye(5)[:, 4:]  # zero in the rows that are fitted
    game = dataworth.game(X, [1, 1, 1, 0, 0], valid=(X[:1], [1]), metric="log_loss")
    chance = np.exp(game([range(4)])[0])
    assert np.log(chance / (1 - chance)) == approx(0.505240, abs=1e-3)
