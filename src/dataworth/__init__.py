"""Value training data and choose subsets, by retraining thousands of subsets a second."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dataworth.errors import DataworthError, FitError, InputError

if TYPE_CHECKING:
    from dataworth.api import dataset, game, value

__version__ = "0.1.0"
__all__ = ["DataworthError", "FitError", "InputError", "dataset", "game", "value"]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, so the API is loaded on first use.
    if name in __all__:
        return getattr(import_module("dataworth.api"), name)
    raise AttributeError(f"module 'dataworth' has no attribute {name!r}")
