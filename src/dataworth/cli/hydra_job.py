"""What Hydra knows of the running job."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import OmegaConf

from dataworth.cli.overrides import as_typed

new_folders: list[Path] = []  # those that Hydra makes for a run or a sweep, noted before it does


def job_folder() -> Path:
    return Path(_unresolved("runtime")["output_dir"])


def job_overrides() -> list[str]:
    """This job's settings, as they would be typed."""
    words = _unresolved("overrides")["task"]
    return [as_typed(word) for word in words if not word.startswith("resume=")]


def hydra_overrides() -> list[str]:
    return list(_unresolved("overrides")["hydra"])


def config_dir() -> str | None:
    """What `--config-dir` named, from Hydra: a launcher's worker has another `sys.argv`."""
    sources = _unresolved("runtime")["config_sources"]
    return next((s["path"] for s in sources if s["provider"] == "command-line"), None)


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def _unresolved(section: str) -> Any:
    """A part of Hydra's config, in which a path's `${` stays text."""
    return OmegaConf.to_container(getattr(HydraConfig.get(), section), resolve=False)
