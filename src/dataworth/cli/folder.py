"""A job's run folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hydra.core.hydra_config import HydraConfig

from dataworth.errors import InputError


@contextmanager
def run_folder() -> Iterator[Path]:
    """The folder that Hydra made. It never holds another run, and a refused job leaves none."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    if (folder / "summary.json").exists():
        raise InputError(f"hydra.run.dir={folder} already holds a run: name a new folder.")
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
