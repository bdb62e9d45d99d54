"""From a caller's data and keywords to a game."""

from typing import Any

from dataworth.data.dataset import Dataset
from dataworth.data.given import DATA_KEYWORDS, given
from dataworth.data.load import load
from dataworth.errors import InputError
from dataworth.games import FunctionGame, Game, Grouped
from dataworth.settings import Count, check
from dataworth.problem import Problem
from dataworth.problem.config import TrainingConfig

SPELLINGS = {"group": "groups", "target": "y", "valid_path": "valid", "test_path": "test"}


def dataset(name: str, **options: Any) -> Dataset:
    """What `data=name` loads. Give it to the other functions in place of `X, y`."""
    return load(name, **options)


def game(X: Any, y: Any = None, **options: Any) -> Game:
    """The game that retrains a learner on subsets of (X, y).

    Call it with a boolean (B, n) array or a list of index arrays to get (B,) utilities.

    X may be an array, a tensor, a sparse matrix, a DataFrame, texts or a torch Dataset. Tables and
    texts are encoded and scaled, and y may then name a column. `game(function, n)` is the game of
    your own function, which takes a sorted array of positions below n and returns a number.

    Keywords:
        valid: (X, y) to score on. Without it, each fold of the rows takes that role in turn.
        test: (X, y) that only checks an answer.
        groups: each row's source, or the column that names it.
        id, drop, kinds, embed, decimal, day_first: for tables, as `data.id` and so on.
        learner: a name, a dict such as `{"name": "logreg", "C": 0.1}`, or your own model.
        metric: a name. The default is accuracy for classes and R² for numbers.
        task: "classification" or "regression", where the targets leave doubt.
        trainer: "auto", "vmap" or "lightning".
        device: "auto", "cpu" or "cuda".
        repeats: how many initialisations each utility is averaged over.
        seed: fixes the training's randomness.
    """
    subject = subject_of(X, y, options)
    if isinstance(subject, Game):
        return subject
    groups = subject.data.groups
    return subject.game if groups is None else Grouped(subject.game, groups)


def split_keywords(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that describe a game, and the others, which are a method's options."""
    for key in options.keys() & SPELLINGS.keys():
        raise InputError(f"In Python, {key}= is spelt {SPELLINGS[key]}=.")
    setup = {k: v for k, v in options.items() if k in DATA_KEYWORDS or k in TrainingConfig.KEYS}
    return setup, {k: v for k, v in options.items() if k not in setup}


def subject_of(X: Any, y: Any, setup: dict[str, Any]) -> Problem | Game:
    """What to work on: the caller's own game, or the problem that their data and keywords pose."""
    if callable(X) and not isinstance(X, Game):
        check("A function's number of players, n", y, Count)
        X, y = FunctionGame(X, y), None
    if isinstance(X, Game):
        for key in (*(["y"] if y is not None else []), *setup.keys() - {"seed"}):
            raise InputError(f"A game already fixes its {key}: leave that out.")
        return X
    config = TrainingConfig.of({k: v for k, v in setup.items() if k not in DATA_KEYWORDS})
    about_data = {k: v for k, v in setup.items() if k in DATA_KEYWORDS and v is not None}
    return Problem(given(X, y, config.task, **about_data), config)
