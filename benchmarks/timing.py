"""Clocks, thread limits, whole processes and the peers' environment."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
PEER_PYTHON = ROOT / ".venv-peers/bin/python"


def hardware():
    return f"{platform.machine()}, {os.cpu_count()} cores, torch {torch.__version__}"


def timed(function, *args, **options):
    """Seconds, and the result."""
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def cpu_timed(function, *args, **options):
    """CPU seconds of this process, and the result. For work on one thread."""
    start = time.process_time()
    result = function(*args, **options)
    return time.process_time() - start, result


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)


def command(script, folder, *overrides):
    """Seconds and peak gigabytes of a whole process that writes to `folder`."""
    start = time.perf_counter()
    arguments = [sys.executable, ROOT / script, f"hydra.run.dir={folder}", *overrides]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{script} {' '.join(overrides)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def peer(script, arrays, **options):
    """Run `peers/script` on one thread in the peers' environment. It prints its result as JSON."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "arrays.npz"), **arrays)
        one = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
        done = subprocess.run(
            [PEER_PYTHON, Path(__file__).with_name("peers") / script, file, json.dumps(options)],
            env=os.environ | one,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))
