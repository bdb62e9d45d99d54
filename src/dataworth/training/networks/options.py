"""The `trainer.*` settings: Lightning's own arguments, checked before Lightning is loaded."""

import inspect
import re
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from dataworth import catalog
from dataworth.errors import InputError, unknown
from dataworth.settings import Count, NonNegative

ONE_PROCESS = "each fit is one process on one device, and cluster= runs many side by side"
REFUSED = {
    "strategy": ONE_PROCESS,
    "num_nodes": ONE_PROCESS,
    "plugins": ONE_PROCESS,
    "max_time": "a fit must not depend on the clock, and budget.seconds caps a run",
    "default_root_dir": "files go to the run's folder, which is hydra.run.dir",
}
PACKAGES = re.compile(r"^(lightning\.pytorch|pytorch_lightning)\.")
# Callbacks that only watch a fit. A subset's fit goes without them, and without a logger.
WATCHERS = {
    "Checkpoint",
    "ProgressBar",
    "ModelSummary",
    "LearningRateMonitor",
    "DeviceStatsMonitor",
}
FOR_WATCHING = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")


def trainer_options(
    max_epochs: Count | None = None,
    gradient_clip_val: NonNegative | None = None,
    accumulate_grad_batches: Count | None = None,
    **others: Any,
) -> dict[str, Any]:
    """Those that were given. The named ones are checked against their annotations."""
    given = {"max_epochs": max_epochs, "gradient_clip_val": gradient_clip_val}
    given |= {"accumulate_grad_batches": accumulate_grad_batches, **others}
    given = {key: x for key, x in given.items() if x is not None}
    for key in given.keys() & REFUSED.keys():
        if given.pop(key) not in ("auto", 1):
            raise InputError(f"trainer.{key} cannot be used, as {REFUSED[key]}: leave it out.")
    return given


def device_of(accelerator: object, devices: object, device: str) -> str:
    """The `device=` setting that Lightning's two arguments stand for."""
    if accelerator not in ("auto", "cpu", "gpu", "cuda"):
        raise InputError(f"trainer.accelerator={accelerator} is not supported: give cpu or gpu.")
    if isinstance(devices, list | tuple) and len(devices) == 1 and accelerator != "cpu":
        return f"cuda:{devices[0]}"
    if devices not in ("auto", 1):
        raise InputError(f"trainer.devices={devices} cannot be used, as {ONE_PROCESS}: give 1.")
    return {"auto": device, "cpu": "cpu"}.get(str(accelerator), "cuda")


def for_one_fit(options: Mapping[str, Any], package: Any, folder: Path | None) -> dict[str, Any]:
    """Arguments for a `Trainer` of `package`, with callbacks that no other fit has used.

    Only a fit with a `folder` is watched, and its loggers and checkpoints write there by default.
    """
    known = inspect.signature(package.Trainer).parameters
    for key in options.keys() - known.keys():
        raise unknown("argument of Lightning's Trainer:", key, known)
    made = {key: x for key, x in options.items() if folder or key not in FOR_WATCHING}
    callbacks = [
        _built("trainer.callbacks", deepcopy(spec), package, folder)
        for spec in _listed(options.get("callbacks"))
    ]
    made["callbacks"] = [c for c in callbacks if folder or not _kinds(c) & WATCHERS]
    made["logger"] = [
        _built("trainer.logger", s, package, folder) for s in _listed(made.get("logger"))
    ]
    kinds = {kind for callback in made["callbacks"] for kind in _kinds(callback)}
    switches = {"Checkpoint": "checkpointing", "ProgressBar": "progress_bar"}
    switches["ModelSummary"] = "model_summary"
    return {f"enable_{name}": True for kind, name in switches.items() if kind in kinds} | made


def described(options: Mapping[str, Any]) -> dict[str, object]:
    """As plain data, for a run's record."""
    plain = {key: x for key, x in options.items() if isinstance(x, str | int | float)}
    names = [
        spec["_target_"].rpartition(".")[2] if isinstance(spec, Mapping) else type(spec).__name__
        for spec in _listed(options.get("callbacks"))
    ]
    return plain | ({"callbacks": ", ".join(names)} if names else {})


def _listed(given: Any) -> list[Any]:
    if isinstance(given, Mapping) and "_target_" not in given:
        given = list(given.values())
    listed = given if isinstance(given, list | tuple) else [given]
    return [spec for spec in listed if spec is not None and not isinstance(spec, bool)]


def _built(setting: str, spec: Any, package: Any, folder: Path | None) -> Any:
    """Lightning's two packages do not mix, so a class of either is taken from the module's."""
    if not isinstance(spec, Mapping | str):
        return spec
    if isinstance(spec, str) or "_target_" not in spec:
        raise InputError(f"{setting} has {spec}: give each as {{_target_:package.module.Name}}.")
    path = PACKAGES.sub(f"{package.__name__}.", spec["_target_"])
    taken = inspect.signature(catalog.resolve(f"{setting}._target_", path)).parameters
    places = {"save_dir": str(folder), "dirpath": str(folder / "checkpoints")} if folder else {}
    places = {key: place for key, place in places.items() if key in taken}
    return catalog.built(setting, {**places, **spec, "_target_": path})


def _kinds(callback: object) -> set[str]:
    return {kind.__name__ for kind in type(callback).__mro__}
