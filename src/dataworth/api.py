"""The Python API. Every option means what it does on the command line."""

from typing import Any

from dataworth import catalog, jobs
from dataworth.data.dataset import Dataset, Pair, Task, assemble
from dataworth.data.load import load
from dataworth.errors import InputError
from dataworth.games import Game
from dataworth.report.progress import progress_bar
from dataworth.report.valuation import Valuation
from dataworth.settings import Natural, check
from dataworth.training.problem import Problem, Recipe
from dataworth.valuation.budget import Budget

# The keywords that describe a game. Any other keyword is an option of the method.
GAME_KEYWORDS = ("valid", "task", *Recipe.KEYS)


def dataset(name: str, **options: Any) -> Dataset:
    """What `data=name` loads. Give it to the other functions in place of `X, y`."""
    return load(name, **options)


def game(X: Any, y: Any = None, **options: Any) -> Game:
    """The game that retrains a learner on subsets of (X, y).

    Call it with a boolean (B, n) array or a list of index arrays to get (B,) utilities.

    Keywords:
        valid: (X, y) to score on. Without it, each fold of the rows takes that role in turn.
        learner: a name, or a dict of `name` and options such as `{"name": "logreg", "C": 0.1}`.
        metric: a name. The default is accuracy for classes and R² for numbers.
        task: "classification" or "regression", where the targets leave doubt.
        device: "auto", "cpu" or "cuda".
        seed: fixes the training's randomness.
    """
    return _problem(X, y, **options).game


def value(
    X: Any,
    y: Any = None,
    *,
    method: str | None = None,
    fits: int | None = None,
    seconds: float | None = None,
    precision: float | None = None,
    seed: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Valuation:
    """Value each row of (X, y), or each player of a game.

    `fits` and `seconds` cap the run, and it stops early at the relative error `precision`. Other
    keywords are those of `game`, and the method's own options.
    """
    setup = {key: options.pop(key) for key in GAME_KEYWORDS if key in options}
    scorer = catalog.choose("method", method or catalog.settings("value")["method"], **options)
    budget = Budget(fits, seconds, precision)
    seed = catalog.settings("value")["seed"] if seed is None else seed
    check("seed", seed, Natural)
    with progress_bar(scorer.name, progress) as watch:
        if not isinstance(X, Game):
            return jobs.value_problem(_problem(X, y, seed=seed, **setup), scorer, budget, watch)
        if setup or y is not None:
            raise InputError(f"A game already fixes its {next(iter(setup), 'y')}: leave that out.")
        return jobs.value_game(X, scorer, budget, seed, watch)


def _problem(
    X: Any, y: Any, valid: Pair | None = None, task: Task | None = None, **options: Any
) -> Problem:
    check("task", task, Task | None)
    recipe = Recipe.of(options)
    if isinstance(X, Dataset):
        if y is not None or valid is not None:
            raise InputError(
                "A data set already holds its labels and validation rows: give it alone."
            )
        return Problem(X, recipe)
    if y is None:
        raise InputError("The labels are missing: give X and y.")
    return Problem(assemble((X, y), valid, task=task or recipe.task), recipe)
