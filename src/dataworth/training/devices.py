"""Where models are trained."""

import torch

from dataworth.errors import InputError


def pick_device(name: str) -> torch.device:
    """`auto` is the GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if name == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (index or "0").isdigit():
        raise InputError(f"device={name} is not known: give auto, cpu, cuda or cuda:N.")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"device={name} is not on this machine: give device=auto or device=cpu.")
    return torch.device(name)
