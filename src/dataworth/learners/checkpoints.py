"""`learner.checkpoint`: trained weights, from Lightning's files, state dicts and safetensors.

No code in a file is ever run. Only the functions that read one import torch.
"""

from __future__ import annotations

import hashlib
import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dataworth.errors import InputError, first_line

if TYPE_CHECKING:
    from torch import Tensor, nn

SETTING = "learner.checkpoint"
Source = Path | Mapping[str, Any] | Literal[True]  # True: the weights that the model comes with
STATE_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "net", "weights")
COMPILED = re.compile(r"\b_orig_mod\.")  # what `torch.compile` puts into names


def sources(setting: object) -> list[Source]:
    """From a path, a state dict, true, or a list of them."""
    if setting is None or setting is False:
        return []
    if isinstance(setting, list | tuple) and setting:
        return [source for each in setting for source in sources(each)]
    if setting is True or isinstance(setting, Mapping):
        return [setting]
    if not isinstance(setting, str | Path):
        raise InputError(
            f"{SETTING} cannot be of type {type(setting).__name__}, or empty: give a file, a list "
            "of files, or true for the weights that the model comes with."
        )
    if not (path := Path(setting).expanduser()).is_file():
        raise InputError(f"{SETTING}={setting} is no file: give a .ckpt, .pt or .safetensors file.")
    return [path]


def contents(setting: object) -> list[object]:
    """What tells whether the weights have changed."""

    def digest(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return [digest(each) if isinstance(each, Path) else each for each in sources(setting)]


def with_hyperparameters(factory: Any, setting: object) -> Any:
    """A Lightning module's class with the arguments that its checkpoint holds, as
    `load_from_checkpoint` builds it. Arguments that the user gave come first.
    """
    kind, given = getattr(factory, "func", factory), getattr(factory, "keywords", {})
    if not (isinstance(kind, type) and hasattr(kind, "load_from_checkpoint")):
        return factory
    saved = next(
        (_read(x).get("hyper_parameters") for x in sources(setting) if x is not True), None
    )
    if not isinstance(saved, dict):
        return factory
    taken = inspect.signature(factory).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in taken.values())
    names = [name for name in saved if name in taken or (takes_any and name[0] != "_")]
    names = [name for name in names if name not in given]
    return partial(factory, **{name: saved[name] for name in names if _is_plain(saved[name])})


def loaded(model: nn.Module, source: Source) -> nn.Module:
    """`model`, with the weights of `source`. Either may have a wrapper's prefix on its names."""
    if source is True:
        return model
    saved, wanted = _tensors(source), model.state_dict(keep_vars=True)
    names = {COMPILED.sub("", name): name for name in wanted}
    theirs, ours = max(
        ((a, b) for a in _prefixes(saved) for b in _prefixes(names)),
        key=lambda pair: sum(pair[0] + name.removeprefix(pair[1]) in saved for name in names),
    )
    state = {
        names.get(ours + name.removeprefix(theirs), name): tensor
        for name, tensor in saved.items()
        if name.startswith(theirs)
    }
    if difference := _difference(state, wanted):
        raise InputError(
            f"{_named(source)} does not fit the model: {difference}. Build the model as it was "
            "trained, or give its own checkpoint."
        )
    model.load_state_dict(state, strict=False)
    return model


def _difference(state: Mapping[str, Tensor], wanted: Mapping[str, Any]) -> str | None:
    from torch.nn.parameter import is_lazy

    filled = {id(wanted[name]) for name in state if name in wanted}  # tied weights are saved once
    missing = [name for name, x in wanted.items() if id(x) not in filled and hasattr(x, "shape")]
    missing = [name for name in missing if not name.endswith("num_batches_tracked")]
    extra = [name for name in state if name not in wanted]
    if missing or extra:
        return ", and ".join(
            f"it {verb} {names[0]}" + f" and {len(names) - 1} more" * (len(names) > 1) + ending
            for verb, names, ending in (("lacks", missing, ""), ("has", extra, " besides"))
            if names
        )
    for name, tensor in state.items():
        if not is_lazy(wanted[name]) and tensor.shape != wanted[name].shape:
            return f"{name} has shape {tuple(tensor.shape)}, not {tuple(wanted[name].shape)}"
    return None


def _prefixes(names: Mapping[str, object]) -> list[str]:
    """None first, then those of one and of two parts."""
    parts = [name.split(".") for name in names]
    found = (".".join(x[:depth]) + "." for depth in (1, 2) for x in parts if len(x) > depth)
    return ["", *dict.fromkeys(found)][:16]


def _tensors(source: Path | Mapping[str, Any]) -> dict[str, Tensor]:
    from torch import Tensor

    saved = _read(source)
    saved = next((saved[key] for key in STATE_KEYS if isinstance(saved.get(key), Mapping)), saved)
    tensors = {COMPILED.sub("", str(k)): x for k, x in saved.items() if isinstance(x, Tensor)}
    if not tensors:
        raise InputError(f"{_named(source)} holds no state dict: save model.state_dict().")
    return tensors


class _Skipped:
    """Stands for any class or function that a file names, such as an optimiser's or a config's."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def _read(source: Path | Mapping[str, Any]) -> Mapping[str, Any]:
    import torch

    if isinstance(source, Mapping):
        return source
    try:
        if source.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(source)
        strangers: list[Callable[..., Any] | tuple[Callable[..., Any], str]] = [
            (dict if name.endswith("AttributeDict") else _Skipped, name)
            for name in _classes_named(source)
        ]
        with torch.serialization.safe_globals(strangers):
            saved = torch.load(source, "cpu", weights_only=True)
    except ImportError as error:
        raise InputError(f"{_named(source)} needs a package: pip install safetensors.") from error
    except Exception as error:  # a file of any other kind
        cause = "it is not plain data" if "eights" in str(error) else first_line(error)[:100]
        raise InputError(
            f"{_named(source)} cannot be read ({cause}): save model.state_dict() with torch.save."
        ) from error
    return saved if isinstance(saved, Mapping) else {}


def _classes_named(path: Path) -> list[str]:
    import torch

    try:
        return torch.serialization.get_unsafe_globals_in_checkpoint(path)
    except ValueError:  # not in the zip format, as before torch 1.6
        return []


def _is_plain(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is not _Skipped and not isinstance(value, _Skipped)


def _named(source: object) -> str:
    return f"{SETTING}={source}" if isinstance(source, Path) else SETTING
