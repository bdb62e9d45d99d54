"""From a scorer's values to the user's rows or sources."""

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Dataset
from dataworth.data.sparse import dense
from dataworth.data.splits import untrained
from dataworth.games.wrappers import factorize
from dataworth.results.valuation import Valuation
from dataworth.valuation.pricing.valuer import Valuer


def list_rows(result: Valuation, data: Dataset) -> None:
    """A line for each of the user's rows, unlabelled ones too, under their own ids."""
    if data.flipped is not None:
        result.extra["flipped"] = data.flipped
    if data.copy_of is not None:
        result.extra["copy_of"] = np.where(data.copy_of < 0, np.array(None), data.ids[data.copy_of])
    result.ids, result.labels = data.listed_ids, data.listed(data.labels, "")
    result.values, result.stderr = data.listed(result.values), data.listed(result.stderr)
    result.extra = {name: data.listed(column) for name, column in result.extra.items()}


def unvalue_untrained(result: Valuation, data: Dataset, sources: bool) -> None:
    """Rows that no fold trains on cannot change the utility, which says nothing of their worth."""
    if not (never := untrained(data)).any():
        return
    note = f"No fold trains on {never.sum():,} of the rows, so"
    if sources:
        never = np.bincount(factorize(np.asarray(data.groups))[1], ~never) == 0
    result.values[never] = result.stderr[never] = np.nan
    fate = "they add nothing to their source's value" if sources else "they have no value"
    result.notes.append(f"{note} {fate}: give validation rows to value them too.")


def interpolate(result: Valuation, data: Dataset, valued: Ints, fill: bool, seed: int) -> None:
    """Fit the valuer. With `fill`, it prices the rows that retraining did not."""
    data = dense(data)
    valuer = result.valuer = Valuer.fit(data, valued, result.values[valued], seed)
    valuer.meaning, result.facts["held_out_r2"] = vars(result.meaning), valuer.r2
    rest = np.isnan(result.values)
    if fill and rest.any():
        result.values[rest], result.stderr[rest] = valuer.predict(data.pool[rest])
        result.extra["interpolated"] = rest
    filled = f"{rest.sum():,} rows are interpolated. " if fill else ""
    result.notes.append(f"{filled}The valuer of new rows has a held-out R² of {valuer.r2:.2f}.")
