"""A second process, which draws the plots and writes the offline W&B run.

Their libraries take two seconds to load. Here that passes on another core while torch loads.
Calls go down its stdin and answers come up its stdout, so it ends when this process does.
"""

import atexit
import functools
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_SERVE = "import sys; sys.path += sys.argv[1:]; from dataworth.cli.aside import serve; serve()"


def post(function: Callable[..., object], *args: object) -> None:
    """Have it run after all earlier calls, without waiting for it."""
    with suppress(OSError):  # the next `call` finds out
        _send(function, args, False)


def call(function: Callable[..., Any], *args: object) -> Any:
    """Wait for its result. If it failed, or the process is gone, raise `ChildProcessError`."""
    process = _process()
    assert process.stdout
    try:
        _send(function, args, True)
        failure, result = pickle.load(process.stdout)
    except (OSError, EOFError, KeyboardInterrupt) as error:
        process.kill()  # an answer that is still on its way would be taken for the next call's
        _process.cache_clear()
        if isinstance(error, KeyboardInterrupt):
            raise
        failure = "The second process ended."
    if failure:
        raise ChildProcessError(failure)
    return result


def _send(*message: object) -> None:
    stream = _process().stdin
    assert stream
    stream.write(pickle.dumps(message))
    stream.flush()


@functools.cache
def _process() -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE, str(Path(__file__).resolve().parents[2])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    atexit.register(process.kill)
    return process


def serve() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # an interrupted job still writes its report
        signal.signal(number, signal.SIG_IGN)
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing else can print among them
    while calls.peek(1):
        function, args, wanted = pickle.load(calls)
        try:
            answer = None, function(*args)
        except Exception as error:
            answer = repr(error), None  # type: ignore[assignment]
        if wanted:
            pickle.dump(answer, answers)
            answers.flush()
