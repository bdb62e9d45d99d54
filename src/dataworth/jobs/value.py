"""A valuation from start to end."""

from dataclasses import dataclass, field, replace

import numpy as np

from dataworth import catalog
from dataworth.arrays import Floats
from dataworth.catalog import Choice
from dataworth.errors import InputError
from dataworth.games import Game, Grouped
from dataworth.games.wrappers import Wrapper, innermost, parts_of
from dataworth.jobs.checks import NO_TEST, Curves, detect, on_test_rows, rehearsed
from dataworth.jobs.rows import interpolate, list_groups, list_rows
from dataworth.report.valuation import Valuation
from dataworth.problem import Problem
from dataworth.valuation import auto
from dataworth.budget import Budget, Metered, expected
from dataworth.valuation.estimate import Estimates
from dataworth.valuation.posed import Findings, Posed
from dataworth.valuation.driver import Watcher, run
from dataworth.valuation.scope import check_scope, scope_of

BY_FOLDS = "No validation rows were given, so each fold took that role in turn."
BY_OTHERS = (
    "No validation rows were given, so the sources judged each other, bad ones too. That can turn "
    "a small value's sign: give clean rows as data.valid_path, or valid= in Python."
)
FEW_SOURCES = 10  # up to which the orders of arrival are summed in full, and not sampled


@dataclass
class Plan:
    """The scorer that will run, the game that it gets, and what there is to say about them."""

    method: Choice
    game: Game
    seed: int
    notes: list[str] = field(default_factory=list)
    curves: Curves = False
    reported: bool = False  # a page will be written, so `auto` curves are worth a rehearsal
    interruptible: bool = False  # whether Ctrl-C gives the values so far

    def cost(self, budget: Budget) -> tuple[float | None, float | None]:
        """The most fits and modelled core-seconds that the run takes, where a game's cost tells."""
        if isinstance(self.game, Posed):
            return None, None
        whole, scope, options = innermost(self.game), scope_of(self.method), self.method.options
        n = parts_of(whole)[0][0].n
        fits, work = expected(whole, budget, scope.sizes(n, options), scope.fits(n, options))
        return (fits, work) if fits > 0 else (None, None)


def value_game(
    game: Game,
    method: Choice,
    budget: Budget,
    seed: int,
    watch: Watcher | None,
    interruptible: bool = False,
) -> Valuation:
    method = catalog.choose("method", "shapley") if method.name == "auto" else method
    check_scope(method, None, game.n, game.n)
    if method.name == "distributional" and method.options["fraction"] < 1:
        raise _no_features("a game does not show")
    played = Wrapper(game) if scope_of(method).reads == "whole" else game
    result, _ = _scored(Plan(method, played, seed, interruptible=interruptible), budget, watch)
    result.facts.pop("valued", None)
    result.ids = getattr(game, "names", result.ids)
    return result


def value_plan(problem: Problem, plan: Plan, budget: Budget, watch: Watcher | None) -> Valuation:
    data = problem.data
    result, work = _scored(plan, budget, watch)
    result.about = problem.about | result.about
    result.notes = data.notes + result.notes
    if data.valid is None and plan.method.name not in ("oob", "mislabel", "random"):
        result.notes.append(BY_FOLDS if data.groups is None else BY_OTHERS)
    if data.groups is not None and plan.method.name == "shapley":
        metric = problem.metric.name
        result.notes.append(f"Values add up to the {metric} of all sources, less that of a guess.")
    valued = result.facts.pop("valued", None)
    finished = result.status != "partial"
    if data.groups is not None:
        list_groups(result, data, scope_of(plan.method))
    elif valued is not None and finished:
        interpolate(result, data, valued, plan.method.options["fraction"] < 1, plan.seed)
    if finished:
        detect(result, data)
    if finished and plan.curves:
        _add_curves(result, problem, plan, budget, work)
    if data.groups is None:
        list_rows(result, data)
    return result


def _add_curves(
    result: Valuation, problem: Problem, plan: Plan, budget: Budget, work: float
) -> None:
    def score(shorter: Problem, short: Budget) -> Floats:
        own = plan_for(shorter, plan.method, short, False)
        found = value_plan(shorter, own, short, None).values
        return found if shorter.data.groups is not None else found[shorter.data.positions]

    if problem.data.test is not None:
        found = on_test_rows(problem, result.values, plan.curves, work)
    elif plan.reported or plan.curves is True:
        spent = Budget(result.fits or None, budget.seconds)
        found = rehearsed(problem, score, spent, plan.curves, work)
    else:
        found = NO_TEST
    if isinstance(found, str):
        result.notes.append(found)
    else:
        result.evaluation["curves"] = found


def plan_for(problem: Problem, method: Choice, budget: Budget, curves: Curves) -> Plan:
    """Every refusal comes from here, before any training."""
    data, seed, notes = problem.data, problem.config.seed, list[str]()
    players = len(data.pool if data.groups is None else np.unique(data.groups))

    def game() -> Game:
        return problem.game if data.groups is None else Grouped(problem.game, data.groups)

    if method.name == "auto":
        what = "rows" if data.groups is None else "sources"
        method, why = auto.decide(problem, game, players, budget, what)
        notes.append(why)
    check_scope(method, problem, players, len(data.pool))
    reads = scope_of(method).reads
    if reads == "rows" or (method.name == "random" and data.groups is None):
        return Plan(method, Posed(problem), seed, notes, curves)
    if data.groups is not None:
        if method.name == "distributional" and method.options["fraction"] < 1:
            raise _no_features("sources do not have")
        few = players <= FEW_SOURCES and 2**players <= (budget.fits or np.inf)
        if few and method.name in ("permutation", "tmc"):
            notes.append(f"{method.name} samples what shapley finds exactly for {players} sources.")
            method = catalog.choose("method", "shapley")
    return Plan(method, Wrapper(game()) if reads == "whole" else game(), seed, notes, curves)


def _no_features(why: str) -> InputError:
    return InputError(
        f"method.fraction interpolates from features, which {why}: "
        "leave it out, or name those to value with method.rows."
    )


def _scored(plan: Plan, budget: Budget, watch: Watcher | None) -> tuple[Valuation, float]:
    """A value for each player, and the modelled work that it took."""
    meters: list[Metered] = []
    latest: dict[Metered, Findings] = {}

    def scorer(meter: Metered, rng: np.random.Generator) -> Estimates:
        meters.append(meter)
        for estimate in plan.method(meter, rng):
            if isinstance(estimate, Findings):
                latest[meter] = estimate
                # Precision is judged on the rows that are valued, so they stand in for the rest.
                if (valued := estimate.facts.get("valued")) is not None:
                    stand_ins = np.resize(valued, meter.n)
                    stand_ins[valued] = valued
                    values, stderr = estimate.values[stand_ins], estimate.stderr[stand_ins]
                    estimate = replace(estimate, values=values, stderr=stderr)
            yield estimate

    outcome = run(scorer, plan.game, budget, plan.seed, watch, plan.interruptible)
    estimate, last = outcome.estimate, outcome.curve[-1]
    found = list(latest.values())
    # Facts of one fold among several are not the run's.
    facts, columns = (found[0].facts, found[0].columns) if len(found) == 1 else ({}, {})
    values, stderr = np.full((2, plan.game.n), np.nan)
    valued = facts.get("valued", slice(None))
    values[valued], stderr[valued] = estimate.values[valued], estimate.stderr[valued]
    notes = [*plan.notes, *([estimate.note] if estimate.note else [])]
    if not estimate.values.any():
        notes.append("Every value is zero: no subset that was tried changed the metric.")
    # A curve needs few points, however long the run.
    points = [point for point in outcome.curve if np.isfinite(point.error)]
    points = list({point.fits: point for point in points[::-1][:: 1 + len(points) // 200]}.values())
    rough = plan.method.name in ("influence", "mislabel", "random")
    result = Valuation(
        ids=np.arange(plan.game.n),
        labels=np.full(plan.game.n, ""),
        values=values,
        stderr=stderr,
        method=plan.method.name,
        status="approximate" if outcome.status == "exact" and rough else outcome.status,
        error=estimate.error,
        precision=budget.target,
        fits=last.fits,
        seconds=last.seconds,
        convergence=[
            {"fits": p.fits, "seconds": p.seconds, "error": p.error} for p in points[::-1]
        ],
        about={"seed": plan.seed},
        extra=dict(columns),
        notes=notes,
        facts=dict(facts),
    )
    return result, sum(meter.work for meter in meters)
