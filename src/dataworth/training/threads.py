"""Chunks of work side by side on the CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

# Past this many Python threads, they wait for the interpreter lock more than they compute.
MOST_THREADS = 8


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, within the threads that torch is allowed.

    A chunk is sized to one core's cache, so a core per chunk beats all cores on every operation.
    """
    cores = torch.get_num_threads()
    workers = min(cores, len(items), MOST_THREADS)
    if workers < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(cores // workers,))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # a thread's first use resets its count, so let that happen first
    torch.set_num_threads(count)
