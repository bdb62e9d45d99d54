"""Value training data and choose subsets, by retraining thousands of subsets a second."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dataworth.errors import DataworthError, FitError, InputError

if TYPE_CHECKING:
    from dataworth.api import clean, dataset, diagnose, explain, game, load, price, select, value

__version__ = "0.1.0"
__all__ = [
    "DataworthError",
    "FitError",
    "InputError",
    "clean",
    "dataset",
    "diagnose",
    "explain",
    "game",
    "load",
    "price",
    "select",
    "value",
]


def __getattr__(name: str) -> Any:
    """The functions are loaded on first use, so that `import dataworth` is quick."""
    if name in __all__:
        return getattr(import_module("dataworth.api"), name)
    raise AttributeError(f"module 'dataworth' has no attribute {name!r}")
