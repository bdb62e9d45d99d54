"""Value training data and choose subsets, by retraining thousands of subsets a second."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dataworth.errors import DataworthError, FitError, InputError

if TYPE_CHECKING:
    from dataworth.api.diagnose import diagnose
    from dataworth.api.game import dataset, game
    from dataworth.api.load import load
    from dataworth.api.price import price
    from dataworth.api.select import select
    from dataworth.api.value import value

__version__ = "0.1.0"
__all__ = [
    "DataworthError",
    "FitError",
    "InputError",
    "dataset",
    "diagnose",
    "game",
    "load",
    "price",
    "select",
    "value",
]

# torch takes seconds to import, so each function's module is loaded on first use.
_HOMES = {
    "dataset": "game",
    "game": "game",
    "load": "load",
    "price": "price",
    "value": "value",
    "select": "select",
    "diagnose": "diagnose",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"dataworth.api.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'dataworth' has no attribute {name!r}")
