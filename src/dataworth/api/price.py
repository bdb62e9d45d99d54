"""`dataworth.price`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dataworth.data.dataset import Dataset
from dataworth.data.given import DATA_KEYWORDS, given
from dataworth.errors import InputError
from dataworth.jobs.price import price_arrays, price_file, price_test_rows
from dataworth.report.valuation import Valuation
from dataworth.valuation.pricing.valuer import Valuer


def price(
    valuer: Valuation | Valuer | str | Path,
    X: Any,
    y: Any = None,
    *,
    pool: Any = None,
    **keywords: Any,
) -> Valuation:
    """Predict the distributional value of new rows (X, y), or of those in the file `X`.

    `valuer` is a result of `method="distributional"`, or the folder that it was saved to. One that
    learnt from a DataFrame and was saved needs that frame again to encode new rows alike: give it
    as `pool=(X, y)`, with the keywords that described its columns.
    """
    found = valuer.valuer if isinstance(valuer, Valuation) else valuer
    if found is None:
        raise InputError(
            'This result holds no valuer: value rows with method="distributional", '
            "or give the folder of such a run."
        )
    found = found if isinstance(found, Valuer) else Valuer.load(found)
    if isinstance(X, str | Path):
        return price_file(found, X)
    if keywords and pool is None:
        raise InputError(f"{next(iter(keywords))}= describes pool=: give that too, or neither.")
    if pool is not None and (not isinstance(pool, tuple) or len(pool) != 2):
        raise InputError("pool must be a pair: give pool=(X, y).")
    reread = found.reread if pool is None else rereader(pool[0], pool[1], keywords)
    if reread is None:
        return price_arrays(found, X, y)
    return price_test_rows(found, reread(X if y is None else (X, y), found.task))


def rereader(X: Any, y: Any, setup: dict[str, Any]) -> Callable[[Any, Any], Dataset] | None:
    """Reads (X, y) as before, with new rows in the place of the test rows."""
    if isinstance(X, Dataset):
        return None
    about = {k: v for k, v in setup.items() if k in DATA_KEYWORDS and v is not None}
    return lambda new, task: given(X, y, task, **about | {"test": new})
