"""Where torch computes, and at what precision. Pretrained encoders need this as trainers do."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any

from dataworth.errors import InputError, first_line

if TYPE_CHECKING:
    import torch

_requested_device: ContextVar[str] = ContextVar("requested_device", default="auto")


def pick_device(name: str) -> "torch.device":
    """The device that a `device=` setting names. `auto` is the GPU if torch can run on it."""
    import torch

    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if name != "auto" and int(name.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise InputError(f"device={name} is not on this machine: give device=auto or device=cpu.")
    device = torch.device("cuda" if name == "auto" else name)
    try:
        _run_trial_kernel(device)
    except RuntimeError as error:
        problem = f"torch {torch.__version__} cannot run on this GPU ({first_line(error)})"
        if name != "auto":
            raise InputError(
                f"device={name}: {problem}: install a build of torch for it, or give device=cpu."
            ) from error
        warn_once(f"Using the CPU, because {problem}.")
        return torch.device("cpu")
    return device


def _run_trial_kernel(device: "torch.device") -> None:
    """`is_available` is true also of a GPU that this build of torch has no kernels for."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        torch.ones(2, device=device).sum().item()


@cache
def warn_once(message: str) -> None:
    logging.getLogger("dataworth").warning(message)


@contextmanager
def using_device(name: str) -> Iterator[None]:
    """Give the `device=` setting to the pretrained encoders that loading data may run."""
    token = _requested_device.set(name)
    try:
        yield
    finally:
        _requested_device.reset(token)


def current_device() -> "torch.device":
    """The device of the enclosing `using_device`, or else `auto`."""
    return pick_device(_requested_device.get())


class _SharedFlags:
    """Torch's flags belong to the process: the first block in sets them, the last out restores."""

    lock = threading.Lock()
    open_blocks = 0
    restore = ExitStack()


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute float32 in full, with deterministic convolutions, whatever the user has set.

    TF32 and bf16 keep three digits or fewer, too few for the solver's tolerance and for the
    difference that one row makes. Blocks may nest, and may overlap in threads.
    """
    with _SharedFlags.lock:
        if not _SharedFlags.open_blocks:
            _SharedFlags.restore.enter_context(_exact_flags())
        _SharedFlags.open_blocks += 1
    try:
        yield
    finally:
        with _SharedFlags.lock:
            _SharedFlags.open_blocks -= 1
            if not _SharedFlags.open_blocks:
                _SharedFlags.restore.close()


@contextmanager
def _exact_flags() -> Iterator[None]:
    """Torch 2.9 added an `fp32_precision` for each operation, and raises when an older flag is
    read that disagrees with those. So both kinds are set, and both are put back."""
    import torch

    cudnn, operations = torch.backends.cudnn, _operations_with_precision()
    precisions = [operation.fp32_precision for operation in operations]
    for operation in operations:
        operation.fp32_precision = "ieee"
    matmul, algorithms = (
        torch.get_float32_matmul_precision(),
        (cudnn.deterministic, cudnn.benchmark),
    )
    try:
        cudnn_tf32 = cudnn.allow_tf32
    except RuntimeError:  # it disagrees with "ieee"
        cudnn_tf32 = True
    try:
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32, cudnn.deterministic, cudnn.benchmark = False, True, False
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield
    finally:
        torch.set_float32_matmul_precision(matmul)
        cudnn.allow_tf32 = cudnn_tf32
        cudnn.deterministic, cudnn.benchmark = algorithms
        for operation, precision in zip(operations, precisions, strict=True):
            operation.fp32_precision = "none"  # which follows the backend's, as it may have before
            if operation.fp32_precision != precision:
                operation.fp32_precision = precision


def _operations_with_precision() -> list[Any]:
    import torch

    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):
        return []
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    return [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
