"""`dataworth.price`"""

from pathlib import Path
from typing import Any

from dataworth.data.given import DATA_KEYWORDS, given
from dataworth.errors import InputError
from dataworth.jobs.price import price_file, price_rows, price_test_rows
from dataworth.report.valuation import Valuation
from dataworth.valuation.valuer import Valuer


def price(
    valuer: Valuation | Valuer | str | Path,
    X: Any,
    y: Any = None,
    *,
    pool: Any = None,
    **keywords: Any,
) -> Valuation:
    """Predict the distributional value of new rows (X, y), or of those in the file `X`.

    `valuer` is a result of `method="distributional"`, or the folder that it was saved to. It holds
    its own encoder. Only one that was saved in format 1 from a DataFrame or a wide sparse matrix
    needs those rows again, as `pool=(X, y)` with the keywords that described their columns.
    """
    fitted = valuer.valuer if isinstance(valuer, Valuation) else valuer
    if fitted is None:
        raise InputError(
            'This result holds no valuer: value rows with method="distributional", '
            "or give the folder of such a run."
        )
    fitted = fitted if isinstance(fitted, Valuer) else Valuer.load(fitted)
    if isinstance(X, str | Path):
        return price_file(fitted, X)
    if keywords and pool is None:
        raise InputError(f"{next(iter(keywords))}= describes pool=: give that too, or neither.")
    if pool is not None and (not isinstance(pool, tuple) or len(pool) != 2):
        raise InputError("pool must be a pair: give pool=(X, y).")
    if pool is None or not fitted.source:
        return price_rows(fitted, X, y)
    about = {k: v for k, v in keywords.items() if k in DATA_KEYWORDS and v is not None}
    about["test"] = X if y is None else (X, y)
    return price_test_rows(fitted, given(pool[0], pool[1], fitted.task, **about))
