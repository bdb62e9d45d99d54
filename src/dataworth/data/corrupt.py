"""Wrong labels and copies, put into a pool on purpose to see whether a method finds them."""

from dataclasses import replace

import numpy as np

from dataworth.data.dataset import Dataset
from dataworth.errors import InputError
from dataworth.settings import Fraction, Share


def corrupt(
    data: Dataset, flip: Share, duplicate: Fraction, archetypes: Share, seed: int
) -> Dataset:
    """Overwrite the share `duplicate` of the pool with copies, and mislabel `flip` of the rest.

    Copies are drawn from the share `archetypes` of the real rows, wrong labels and all.
    """
    if not flip and not duplicate:
        return data
    if flip and not data.has_labels:
        raise InputError(
            "data.flip needs labels, which these rows lack: name them with data.label."
        )
    rng, n = np.random.default_rng([seed, 1]), len(data.pool)
    copies, real = np.split(rng.permutation(n), [min(round(duplicate * n), n - 1)])
    wrong = rng.permutation(real)[: round(flip * len(real))]
    y, flipped = data.pool.y.copy(), np.zeros(n, bool)
    if data.n_classes:
        y[wrong] = (y[wrong] + rng.integers(1, data.n_classes, len(wrong))) % data.n_classes
    else:  # a wrong number is another row's
        y[wrong] = y[(wrong + rng.integers(1, n, len(wrong))) % n]
    flipped[wrong] = y[wrong] != data.pool.y[wrong]
    original = np.arange(n)
    original[copies] = rng.choice(real[: max(1, round(archetypes * len(real)))], len(copies))
    copied = data.take(original)
    return replace(
        data,
        cells=copied.cells,
        pictures=copied.pictures,
        entities=copied.entities,
        times=copied.times,
        fold_roles=copied.fold_roles,
        pool=replace(data.pool, y=y)[original],
        flipped=flipped[original] if flip else None,
        copy_of=np.where(original == np.arange(n), -1, original) if duplicate else None,
    )
