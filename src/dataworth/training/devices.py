"""Where models are trained."""

import re
from typing import TYPE_CHECKING

from dataworth.errors import InputError

if TYPE_CHECKING:
    import torch


def check_device(name: object) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name)):
        raise InputError(f"device={name} is not known: give auto, cpu, cuda or cuda:N.")
    if "cuda" in str(name):
        pick_device(str(name))
    return str(name)


def pick_device(name: str) -> "torch.device":
    """`auto` is the GPU if there is one."""
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name != "cpu" and int(name.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise InputError(f"device={name} is not on this machine: give device=auto or device=cpu.")
    return torch.device(name)
