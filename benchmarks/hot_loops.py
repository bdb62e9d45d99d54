"""The share of this machine's matrix-product rate that whole batches of fits reach, on one thread.

Only the products' operations are counted. Everything else that a batch does counts as time.
"""

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import dataworth
from benchmarks.timing import header, row, threads, timed

# The data, the learner, the subsets' size and their number.
BATCHES = [
    ("mnist35", "logreg", 500, 2000),
    ("a9a", "logreg", 500, 5000),
    ("digits", "logreg", 500, 500),
    ("mnist35", "mlp", 50, 100),
    ("mnist35", "cnn", 50, 3),
]


def best(work, *args):
    return min(timed(work, *args)[0] for _ in range(3))


def main():
    rng = np.random.default_rng(0)
    with threads(1):
        peak = 2 * 2048**3 / best(torch.mm, *torch.rand(2, 2048, 2048))
        print(f"Square float32 products: {peak / 1e9:.0f} GFLOP/s.\n")
        header("Data, learner, rows in a subset", "GFLOP/s", "Share")
        for name, learner, size, count in BATCHES:
            game = dataworth.game(dataworth.dataset(name), learner=learner, metric="accuracy")
            masks = rng.random((count, game.n)).argsort(1) < size
            seconds = best(game, masks)
            with FlopCounterMode(display=False) as counter:
                game(masks)
            rate = counter.get_total_flops() / seconds
            row(f"{name}, `{learner}`, {size}", f"{rate / 1e9:.0f}", f"{rate / peak:.0%}")
